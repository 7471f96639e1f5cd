import {
  CircleCheck,
  CircleDashed,
  CirclePause,
  CircleSlash,
  CircleX,
  GitMerge,
  GitPullRequest,
  GitPullRequestClosed,
  GitPullRequestDraft,
  LoaderCircle,
  type LucideIcon,
  ShieldAlert,
  ShieldCheck,
  ShieldQuestion,
  ShieldX,
} from "lucide-preact";
import type { Tone } from "../core/runs";
import type { PullSummary, RaceCandidate, Run } from "../shapes";
import { Badge } from "./layout";

type State = Run["status"] | PullSummary["state"] | RaceCandidate["status"];

const STATES: Record<State, [name: string, tone: Tone, icon: LucideIcon]> = {
  queued: ["Queued", "muted", CircleDashed],
  preparing: ["Preparing", "busy", LoaderCircle],
  running: ["Running", "busy", LoaderCircle],
  finalizing: ["Finalizing", "busy", LoaderCircle],
  waiting: ["Waiting", "warn", CirclePause],
  completed: ["Completed", "good", CircleCheck],
  failed: ["Failed", "bad", CircleX],
  cancelled: ["Cancelled", "muted", CircleSlash],
  open: ["Open", "good", GitPullRequest],
  draft: ["Draft", "muted", GitPullRequestDraft],
  merged: ["Merged", "merged", GitMerge],
  closed: ["Closed", "bad", GitPullRequestClosed],
  green: ["Verified", "good", ShieldCheck],
  weakened: ["Weakened", "warn", ShieldAlert],
  red: ["Checks failed", "bad", ShieldX],
  unverified: ["Not verified", "warn", ShieldQuestion],
  unfinished: ["Unfinished", "warn", CirclePause],
};

export function StateIcon({ state, label, tone }: { state: State; label?: string; tone?: Tone }) {
  const [name, usualTone, Icon] = STATES[state];
  return <Icon class={tone ?? usualTone} role="img" aria-label={label ?? name} />;
}

export function StateBadge({ state, text }: { state: State; text?: string }) {
  const [name, tone, Icon] = STATES[state];
  return (
    <Badge tone={tone}>
      <Icon />
      {text ?? name}
    </Badge>
  );
}
