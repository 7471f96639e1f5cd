// How a run is described.
import type { Run } from "../shapes";

export type Tone = "good" | "bad" | "warn" | "busy" | "merged" | "muted";

export const isFinished = (run: Run) => ["completed", "failed", "cancelled"].includes(run.status);
export const isWorking = (run: Run) => ["preparing", "running", "finalizing"].includes(run.status);
export const awaitsApproval = (run: Run) => run.status === "waiting" && !!run.plan && !run.plan.approvedAt;
export const hasOpenPull = (run: Run) => run.prState === "open" || run.prState === "draft";
/** Why autopilot has left the pull request to a person. */
export const gaveUp = (run: Run) => (isFinished(run) && hasOpenPull(run) ? run.autopilot?.gaveUp : undefined);
export const pullNumber = (run: Run) => run.prUrl?.match(/\/pull\/(\d+)$/)?.[1];
/** A run that `brevi run` started names its repository by path. */
export const repoName = (repo = "") => repo.split("/").at(-1);

const STOPS: Partial<Record<NonNullable<Run["errorCode"]>, string>> = {
  budget: "Budget reached",
  "daily-budget": "Daily budget reached",
  login: "Login needed",
  "no-credit": "Out of credit",
  red: "Checks failed",
  "red-on-base": "Checks fail on the base",
  conflict: "Conflict",
  secret: "Secret in a commit",
};

/** What a person has to do about the run, if anything. */
export function needOf(run: Run): { label: string; tone: Tone } | undefined {
  const stop = run.errorCode && STOPS[run.errorCode];
  if (run.archivedAt || run.prState === "merged") return undefined;
  if (awaitsApproval(run)) return { label: "Plan to approve", tone: "warn" };
  if (run.status === "waiting" && stop) return { label: stop, tone: "warn" };
  if (gaveUp(run)) return { label: "Autopilot gave up", tone: "warn" };
  if (run.status === "failed") return { label: stop ?? "Failed", tone: "bad" };
  if (run.status === "completed" && hasOpenPull(run)) return { label: "Ready for review", tone: "good" };
  return undefined;
}

/** Newest first, with only the latest run of each ticket. */
export function latestRuns(runs: Iterable<Run>): Run[] {
  const oldestFirst = [...runs].sort((a, b) => (a.createdAt < b.createdAt ? -1 : 1));
  const latest = new Map(oldestFirst.map((run) => [run.ticket.id, run]));
  return oldestFirst.filter((run) => latest.get(run.ticket.id) === run && !run.archivedAt).reverse();
}
