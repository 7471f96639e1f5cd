// How a run's pull request stands, in the words that Home, the lists and the pages all show.
import type { Run } from "../shapes";
import { isFinished, type Tone } from "./runs";

export type Trouble = NonNullable<Run["prTroubles"]>[number];

export interface Mark {
  label: string;
  tone: Tone;
}

export const UNPROVEN = "Changed since its proof";

/** The host's labels for a need are made of the same words. */
const TROUBLES: Record<Trouble, Mark> = {
  conflict: { label: "Conflicts", tone: "bad" },
  ci: { label: "CI failed", tone: "bad" },
  changes: { label: "Changes requested", tone: "bad" },
  "re-review": { label: "To review again", tone: "warn" },
  unproven: { label: UNPROVEN, tone: "warn" },
};

/** Is the run at work again on a change that it has delivered before? */
export const isInRound = (run: Run) =>
  !isFinished(run) && run.attempts.some(({ kind, outcome }) => kind === "follow-up" || outcome === "completed");

/** The one mark that a row has room for. */
export function markOf(run: Run): Mark | undefined {
  return run.need ?? (isInRound(run) ? { label: "Round under way", tone: "busy" } : undefined);
}

/** "Weakened" is all that "Weakened, to approve" and "Weakened, accepted" have to tell beside a verdict. */
const gistOf = (label?: string) => label?.split(",")[0];

/** A page's marks: the row's, and the troubles that it leaves out, but for what the page has said already. */
export function marksOf(run: Run | undefined, troubles: Trouble[], said: (string | undefined)[] = []): Mark[] {
  const mark = run && markOf(run);
  const isSaid = (label?: string) => said.some((words) => gistOf(words) === gistOf(label));
  const first = isSaid(mark?.label) ? undefined : mark;
  const others = troubles
    .map((trouble) => TROUBLES[trouble])
    .filter(({ label }) => !first?.label.includes(label) && !isSaid(label));
  return first ? [first, ...others] : others;
}

/** Would the host take a retry? It takes none of a round whose pull request has been merged. */
export function canRetry(run: Run): boolean {
  const hasStopped = ["failed", "cancelled", "waiting"].includes(run.status);
  const isOver = run.prState === "merged" && run.attempts.at(-1)?.kind === "follow-up";
  return hasStopped && !isOver && !run.errand && !run.awaiting && run.wait?.kind !== "sub-tasks";
}

/** Another run of the ticket that is unfinished. While there is one, this run cannot be started again. */
export const successorOf = (run: Run, all: Iterable<Run>) =>
  [...all].find((other) => other.ticket.id === run.ticket.id && other.id !== run.id && !isFinished(other));

/** What a person should know before merging, though the forge may well allow it. */
export function mergeWarnings(run: Run | undefined, troubles: Trouble[], headSha: string, mergeableState = "") {
  const proof = run?.proof;
  const isProven = proof?.commit === headSha;
  const warnings = {
    "brevi is still at work on it. A merge now leaves that work out, and cancels a round.": run && !isFinished(run),
    "It is stacked on another change, which this would merge too. Merge that one first.": run?.stackedOn,
    "Its CI has failed.": troubles.includes("ci"),
    "A reviewer has asked for changes.": troubles.includes("changes"),
    "A reviewer asked for changes, and has not reviewed it since it changed.": troubles.includes("re-review"),
    "brevi's checks failed on this commit.": isProven && proof?.status === "red",
    "It weakens the checks.": isProven && proof?.status === "weakened",
    "It fails brevi's checks on today's base.": isProven && proof?.again?.status === "red",
    "It has commits that brevi has not verified.": proof && !isProven,
    "The base branch's rules are not met yet.": mergeableState === "blocked",
    "The base branch's rules want it brought up to date first.": mergeableState === "behind",
    "Not every check has passed.": mergeableState === "unstable" && !troubles.includes("ci"),
  };
  return Object.entries(warnings).flatMap(([text, applies]) => (applies ? [text] : []));
}
