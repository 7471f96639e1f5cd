// How a run's pull request stands, in the words that Home, the lists and the pages all show.
import type { Need, Run } from "../shapes";
import { isFinished, type Tone } from "./runs";

export type Trouble = NonNullable<Run["prTroubles"]>[number];

export interface Mark {
  label: string;
  tone: Tone;
}

/** The host's labels for a need are made of the same words. */
const TROUBLES: Record<Trouble, Mark> = {
  conflict: { label: "Conflicts", tone: "bad" },
  ci: { label: "CI failed", tone: "bad" },
  changes: { label: "Changes requested", tone: "bad" },
  "re-review": { label: "To review again", tone: "warn" },
};
const OF_THE_PULL: Need["kind"][] = ["pull", "review", "autopilot"];

/** Is the run at work again on a change that it has delivered before? */
export const isInRound = (run: Run) =>
  !isFinished(run) && run.attempts.some(({ kind, outcome }) => kind === "follow-up" || outcome === "completed");

/** The one mark that a row has room for. */
export function markOf(run: Run): Mark | undefined {
  return run.need ?? (isInRound(run) ? { label: "Round under way", tone: "busy" } : undefined);
}

/** A page's marks: the row's, and the troubles that it leaves out. A page shows a failure or a wait in its own way. */
export function marksOf(run: Run | undefined, troubles: Trouble[] = run?.prTroubles ?? []): Mark[] {
  const isShown = run && (!run.need || OF_THE_PULL.includes(run.need.kind));
  const first = isShown ? markOf(run) : undefined;
  const others = troubles.map((trouble) => TROUBLES[trouble]).filter(({ label }) => !first?.label.includes(label));
  return first ? [first, ...others] : others;
}

/** What a person should know before merging, though the forge may well allow it. */
export function mergeWarnings(run: Run | undefined, troubles: Trouble[], headSha: string, mergeableState = "") {
  const proof = run?.proof;
  const isProven = proof?.commit === headSha;
  const warnings = {
    "brevi is still at work on it. A merge now leaves that work out, and cancels a round.": run && !isFinished(run),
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
