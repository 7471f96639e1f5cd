import { path } from "../../core/api";
import { moment } from "../../core/format";
import { host, runs } from "../../core/live";
import { isAtLeast } from "../../core/me";
import { saveSettings } from "../../core/settings";
import { successorOf } from "../../core/standing";
import type { Approval, ArtifactRef, Run } from "../../shapes";
import { Button } from "../../ui/controls";
import { Fix } from "../../ui/fix";
import { Notice } from "../../ui/layout";
import { toast } from "../../ui/toasts";
import { GaveUp } from "./autopilot";
import { hasFailed } from "./checks";

function whyItWaits({ isWeakened, ciFiles }: Approval): string {
  if (!ciFiles.length) return "The checks pass, but the change weakens them. It is not finished until you approve it.";
  return `The change ${isWeakened ? "weakens the checks and " : ""}edits CI. It is not pushed until you approve it.`;
}

interface Props {
  run: Run;
  artifacts: ArtifactRef[];
  tab: string;
}

/** The log that a failure names, or else that of the check that failed, or else the run's own. */
function LogLink({ run, artifacts, tab }: Props) {
  const named = artifacts.find(({ name }) => name.endsWith(".log") && run.error?.includes(name))?.name;
  const log = named ?? (run.errorCode?.startsWith("red") ? run.proof?.checks.find(hasFailed)?.log : undefined);
  const href = log ? path`/runs/${run.id}/artifacts?open=${log}` : path`/runs/${run.id}/activity`;
  return !log && tab === "activity" ? null : (
    <a class="button" href={href}>
      See the log
    </a>
  );
}

/** Why the run is not moving, and what would move it. */
export function Notices({ run, artifacts, tab }: Props) {
  const resumes = run.resumeAt && `It resumes by itself at ${moment(run.resumeAt)}.`;
  const trouble = [run.error ?? run.limit?.message, resumes].filter(Boolean).join(" ");
  const successor = successorOf(run, runs.value.values());
  return (
    <>
      {successor && (
        <Notice tone="muted" text="Another run of this ticket is under way, so this one cannot go on for now.">
          <a class="button" href={path`/runs/${successor.id}`}>
            See that run
          </a>
        </Notice>
      )}
      {run.queueReason && <Notice tone={run.need ? "warn" : "muted"} text={run.queueReason} />}
      {run.wait?.kind === "forge" && (
        <Notice tone="warn" text={`Waiting to write the pull request: ${run.wait.reason}`}>
          {run.wait.isDisconnected && <Fix code="login" beside={run.wait.reason} />}
        </Notice>
      )}
      {run.question && <Notice tone="warn" text="The agent has a question, and goes on once you answer it." />}
      {run.awaiting === "plan" && <Notice tone="warn" text="Nothing is written until you approve the plan." />}
      {run.wait?.kind === "sub-tasks" && <Notice tone="muted" text="It completes when its last sub-task is merged." />}
      {run.awaiting === "change" && run.approval && <Notice tone="warn" text={whyItWaits(run.approval)} />}
      {trouble && !run.awaiting && (
        <Notice tone={run.status === "failed" ? "bad" : "warn"} text={trouble}>
          <Fix code={run.errorCode} beside={trouble} />
          {run.status === "failed" && <LogLink run={run} artifacts={artifacts} tab={tab} />}
        </Notice>
      )}
      <GaveUp run={run} />
    </>
  );
}

export function RefusedHosts({ run }: { run: Run }) {
  const key = run.ticket.repo ?? "";
  const repo = host.value.config.repos[key];
  const allow = async (name: string) => {
    await saveSettings({ repos: { [key]: { network: [...(repo?.network ?? []), name] } } });
    toast(`${name} is allowed from the next attempt on`);
  };
  if (!run.refusedHosts?.length) return null;
  return (
    <section class="facts">
      <h2 class="caption">Refused hosts</h2>
      {run.refusedHosts.map((name) => (
        <div key={name} class="line">
          <span class="mono grow">{name}</span>
          {repo?.network?.includes(name) ? (
            <span class="good">Allowed</span>
          ) : (
            repo && (
              <Button needs="admin" onClick={() => allow(name)}>
                Allow
              </Button>
            )
          )}
        </div>
      ))}
      {!repo?.network && isAtLeast("admin") && (
        <p class="muted small">
          {repo ? "Allowing one starts a list in the settings, which replaces" : "To allow one, add it to"}{" "}
          <code>network</code> in brevi.toml.
        </p>
      )}
    </section>
  );
}
