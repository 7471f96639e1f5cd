import { placeOfSetting } from "../../core/advice";
import { path, post } from "../../core/api";
import { host } from "../../core/live";
import { isAtLeast } from "../../core/me";
import { gaveUp, hasOpenPull } from "../../core/runs";
import type { Run } from "../../shapes";
import { Button } from "../../ui/controls";
import { Notice } from "../../ui/layout";
import { attempt } from "../../ui/toasts";
import { hasSpentItsBudget } from "./spend";

const setAutopilot = (run: Run, enabled: boolean) => post(path`/api/runs/${run.id}/autopilot`, { enabled });

const CAUSES = { ci: "failed CI", reviews: "reviews", conflicts: "conflicts" };
type Cause = keyof typeof CAUSES;

const listed = (causes: Cause[]) => new Intl.ListFormat("en-GB").format(causes.map((cause) => CAUSES[cause]));
const givenUpCauses = (run: Run) => run.autopilot?.gaveUpOn?.map((stop) => stop.cause) ?? [];

/** The setting that allows no further round, if one does. */
function spentLimit(run: Run): string | undefined {
  if ((run.autopilot?.rounds ?? 0) >= host.value.config.autopilot.maxRounds) return "autopilot.maxRounds";
  return hasSpentItsBudget(run) ? "budget.ticketUsd" : undefined;
}

/** What autopilot leaves to a person: the causes that it gave up on, and checks that it cannot read or mend. */
export function GaveUp({ run }: { run: Run }) {
  const reason = gaveUp(run);
  const causes = givenUpCauses(run);
  const note = hasOpenPull(run) && run.autopilot?.checksNote;
  const limit = spentLimit(run);
  const remedy = limit && !reason?.includes(limit) ? ` It can try again once ${limit} is raised.` : "";
  const lead = `Autopilot gave up${causes.length ? ` on ${listed(causes)}` : ""}.`;
  return (
    <>
      {reason && (
        <Notice tone="warn" text={`${lead} ${reason}${remedy}`}>
          {!limit && (
            <Button needs="member" onClick={() => setAutopilot(run, true)}>
              Try again
            </Button>
          )}
          {limit && isAtLeast("admin") && (
            <a class="button" href={placeOfSetting(limit)}>
              Raise it
            </a>
          )}
        </Notice>
      )}
      {note && <Notice tone="warn" text={note} />}
    </>
  );
}

export function Autopilot({ run }: { run: Run }) {
  const settings = host.value.config.autopilot;
  const { maxRounds } = settings;
  const { enabled = true, rounds = 0 } = run.autopilot ?? {};
  const givenUp = givenUpCauses(run);
  // Where the agent never got to a sound change, only a reviewer's words could take it further.
  const hasNeverCompleted = run.status === "failed" && !run.attempts.some(({ outcome }) => outcome === "completed");
  const causes = hasNeverCompleted ? ["reviews" as const] : (Object.keys(CAUSES) as Cause[]);
  const watched = causes.filter((cause) => settings[cause] && !givenUp.includes(cause));
  const limit = spentLimit(run);
  const task = limit ? `It starts no more until ${limit} is raised.` : `Follows up on ${listed(watched)}.`;
  const duty = watched.length ? task : "Off in the settings.";
  const hasStopped = gaveUp(run) && !(givenUp.length && watched.length);
  if (!hasOpenPull(run) && !rounds) return null;
  return (
    <section class="facts">
      <div class="line">
        <h2 class="caption grow">Autopilot</h2>
        {hasOpenPull(run) && (
          <input
            type="checkbox"
            class="switch"
            aria-label="Autopilot"
            checked={enabled}
            disabled={!isAtLeast("member")}
            onClick={(event) => {
              event.preventDefault(); // it moves when the host says so
              attempt(() => setAutopilot(run, !enabled));
            }}
          />
        )}
      </div>
      <p>
        {rounds} of {maxRounds} rounds used
      </p>
      {hasOpenPull(run) && !hasStopped && (
        <p class="muted small">{enabled ? duty : "It leaves this pull request alone."}</p>
      )}
    </section>
  );
}
