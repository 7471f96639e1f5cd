// A repository's check: its recipe, run on the base with no agent.
import { signal } from "@preact/signals";
import { RefreshCw } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { messageOf, path, post } from "../../core/api";
import { useFetch, useInterval } from "../../core/hooks";
import { host } from "../../core/live";
import type { Tone } from "../../core/runs";
import type { LatestChecks, Run } from "../../shapes";
import { Button } from "../../ui/controls";
import { Badge, Card } from "../../ui/layout";
import { Ago, Sentence } from "../../ui/text";
import { ReportView } from "./check-report";

const POLL_MS = 1000;

/** By repository: why its last check could not be started. Each try replaces the map, which has the list fetched. */
const refusals = signal(new Map<string, string>());

interface RepoCheck {
  run?: Run;
  refusal?: string;
}

export async function startCheck(name: string) {
  const refusal = await post("/api/checks", { repo: name }).then(() => "", messageOf);
  refusals.value = new Map(refusals.value).set(name, refusal);
}

/** Finds a repository's newest check. The live socket leaves checks out, so this polls while one is under way. */
export function useChecks(): (name: string) => RepoCheck {
  const { repos } = host.value.config; // a check says nothing of a remote that was changed since
  const version = useMemo(() => ({}), [repos, refusals.value]);
  const { data, reload } = useFetch<LatestChecks>("/api/checks", version);
  const runs = new Map(Object.entries(data?.repos ?? {}));
  useInterval(reload, [...runs.values()].some((run) => !run.finishedAt) && POLL_MS);
  return (name) => ({ run: runs.get(name), refusal: refusals.value.get(name) });
}

/** Whether a check has reached the repository and run its recipe, with nothing failing. */
export const isSound = ({ run }: RepoCheck) => !!run?.checkReport && run.checkReport.status !== "failed";

function verdictOf({ run, refusal }: RepoCheck): [label: string, tone: Tone, sentence: string] {
  if (refusal) return ["Not checked", "warn", refusal];
  if (!run || run.status === "cancelled") return ["Not checked", "muted", "A check runs its recipe, with no agent."];
  if (!run.finishedAt) return ["Checking", "busy", run.queueReason ?? "Running its recipe on the base."];
  const report = run.checkReport;
  if (!report) return ["Check failed", "bad", run.error ?? "The recipe could not be run."];
  if (report.status === "passed") return ["Works", "good", `${report.summary}.`];
  if (report.status === "unverified") return ["No tests", "warn", `${report.summary}.`];
  return ["Check failed", "bad", `${report.summary}.`];
}

export function CheckBadge({ check }: { check: RepoCheck }) {
  const [label, tone] = verdictOf(check);
  return <Badge tone={tone}>{label}</Badge>;
}

export function CheckLine({ name, check }: { name: string; check: RepoCheck }) {
  const [, tone, sentence] = verdictOf(check);
  return (
    <p class="line wrap muted">
      <a class="link" href={path`/settings/repositories/${name}`}>
        {name}
      </a>
      <CheckBadge check={check} />
      <Sentence text={sentence} />
      {tone !== "busy" && !isSound(check) && <Button onClick={() => startCheck(name)}>Check now</Button>}
    </p>
  );
}

export function CheckCard({ name, check }: { name: string; check: RepoCheck }) {
  const [, tone, sentence] = verdictOf(check);
  const { run } = check;
  const again = (
    <Button icon={RefreshCw} disabled={tone === "busy"} onClick={() => startCheck(name)}>
      {run ? "Check again" : "Check"}
    </Button>
  );
  return (
    <Card title={`Check of ${name}`} aside={again}>
      <div class="stack padded">
        <p class="line wrap" role="status">
          <CheckBadge check={check} />
          <Sentence text={sentence} />
          {run?.finishedAt && (
            <span class="muted">
              <Ago at={run.finishedAt} />
            </span>
          )}
        </p>
        {run?.checkReport && <ReportView report={run.checkReport} />}
      </div>
    </Card>
  );
}
