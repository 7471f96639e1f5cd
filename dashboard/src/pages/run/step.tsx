import {
  Bot,
  Brain,
  ChevronRight,
  CircleAlert,
  FilePen,
  FilePlus,
  FileText,
  Globe,
  ListChecks,
  type LucideIcon,
  Search,
  Sparkle,
  SquareTerminal,
  User,
  Wrench,
} from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import type { ActivityLine, Step } from "../../shapes";
import { Patch } from "../../ui/diff";
import { Badge } from "../../ui/layout";
import { Markdown } from "../../ui/markdown";
import { countChanges } from "../../ui/patches";
import { StateIcon } from "../../ui/status";
import { Diffstat, Output, Sentence } from "../../ui/text";
import { CandidateMark } from "./race";
import { phaseName } from "./timeline";

const VERB_ICONS = new Map(
  Object.entries({
    Run: SquareTerminal,
    Read: FileText,
    Write: FilePlus,
    Edit: FilePen,
    Search,
    Find: Search,
    Fetch: Globe,
    Delegate: Bot,
    Plan: ListChecks,
  }),
);
const VOICES: Partial<Record<Step["kind"], LucideIcon>> = { say: Sparkle, thought: Brain, steer: User };
const OPEN_VERBS = ["Run", "Edit", "Write", "Plan"];
const PATCH_ROWS = 24;
const TITLE_CHARS = 160;
const clock = new Intl.DateTimeFormat([], { timeStyle: "medium" });

interface Props {
  line: ActivityLine;
  step: Step;
  result?: Step;
  isLive: boolean;
  /** It stands beside an attempt's heading. */
  remark?: string;
}

export function StepView(props: Props) {
  const { line, step, result, isLive, remark } = props;
  const body = useMemo(() => <Body {...props} />, [step, result, isLive, remark]);
  return (
    <div class={`step is-${step.kind} ${step.delegated ? "delegated" : ""}`} data-line={line.n}>
      {line.candidate && <CandidateMark number={line.candidate} />}
      {body}
    </div>
  );
}

function Body(props: Props) {
  const { kind, text, verb = "" } = props.step;
  const Voice = VOICES[kind];
  if (kind === "call") return <Call {...props} />;
  if (kind === "output" || kind === "result") return <Output text={text} lines={kind === "output" ? 16 : 8} />;
  if (kind === "phase" || kind === "attempt") {
    return (
      <>
        <h2>{kind === "phase" ? phaseName(verb) : text}</h2>
        <span class="muted grow">
          <Sentence text={kind === "phase" ? text : (props.remark ?? "")} />
        </span>
        <time class="muted figure">{clock.format(new Date(props.line.ts))}</time>
      </>
    );
  }
  if (Voice) {
    return (
      <>
        <Voice />
        {kind === "steer" && verb && <strong>{verb}</strong>}
        <Markdown text={text} />
      </>
    );
  }
  return (
    <>
      {kind === "problem" && <CircleAlert />}
      {text.startsWith("$ ") ? <pre>{text}</pre> : <Sentence text={text} />}
    </>
  );
}

function Call({ step, result, isLive }: Props) {
  const { verb = "", text, detail } = step;
  const [chosen, choose] = useState<boolean>();
  const [failed, patch] = [step.failed || result?.failed, result?.patch ?? step.patch];
  const isOpen = chosen ?? (failed || OPEN_VERBS.includes(verb));
  const Icon = VERB_ICONS.get(verb) ?? Wrench;
  const output = (failed || !(patch || verb === "Plan")) && result?.text.trim();
  const isLong = text.length > TITLE_CHARS || text.includes("\n");
  const hasOutcome = !!(patch || detail || output || isLong);
  const isPending = isLive && !!step.callId && !result && verb !== "Plan";
  return (
    <>
      <button type="button" class="call" aria-expanded={isOpen} onClick={() => choose(!isOpen)}>
        {isPending ? <StateIcon state="running" /> : <Icon />}
        <strong>{verb}</strong>
        <code class={isLong ? "" : "whole"}>{text.slice(0, TITLE_CHARS)}</code>
        {patch && <Diffstat {...countChanges(patch)} />}
        {failed && <Badge tone="bad">Failed</Badge>}
        {hasOutcome && <ChevronRight class="twist" />}
      </button>
      {isOpen && hasOutcome && (
        <div class="outcome">
          {isLong && <Output text={text} />}
          {detail && <Markdown text={detail} />}
          {patch && <Patch patch={patch} path={text} rows={PATCH_ROWS} />}
          {output && <Output text={output} />}
        </div>
      )}
    </>
  );
}
