// One change of a train: its size, its proof, its CI, and what to look at.
import { CircleAlert, CirclePause, Info, Layers } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { path } from "../../core/api";
import { plural } from "../../core/format";
import { runs } from "../../core/live";
import type { Tone } from "../../core/runs";
import { marksOf, type Trouble } from "../../core/standing";
import type { CiVerdict, Concern, TrainChange, TrainCi, TrainPage } from "../../shapes";
import { Badge } from "../../ui/layout";
import { Marks } from "../../ui/standing";
import { StateBadge } from "../../ui/status";
import { Diffstat, Sentence } from "../../ui/text";

const CI: Record<CiVerdict["state"], [name: string, tone: Tone]> = {
  passed: ["CI passed", "good"],
  failed: ["CI failed", "bad"],
  running: ["CI is running", "busy"],
  none: ["No CI", "muted"],
  unknown: ["CI not known", "warn"],
};

/** What stands in a change's way, as its run has it. Of CI, the train's own answer is newer, where it has one. */
export function troublesOf({ run, head }: TrainChange, ci?: TrainCi): Trouble[] {
  const known = runs.value.get(run)?.prTroubles ?? [];
  const state = ci?.verdicts[head]?.state ?? "unknown";
  if (state === "unknown") return [...known];
  const others = known.filter((trouble) => trouble !== "ci");
  return state === "failed" ? ["ci", ...others] : others;
}

interface ChangeProps {
  train: TrainPage;
  change: TrainChange;
  ci?: TrainCi;
  /** In the train, from 1. A held change has none. */
  place?: number;
  /** Its checkbox. */
  children?: ComponentChildren;
}

export function Change({ train, change, ci, place, children }: ChangeProps) {
  const { run, diffstat, pullNumber, stackedOn, comesAfter, heldBecause, clashesWith } = change;
  const verdict = ci?.verdicts[change.head];
  const marks = marksOf(undefined, troublesOf(change, ci), [verdict && CI[verdict.state][0]]);
  const concerns = [...change.concerns];
  if (verdict?.failed.length) concerns.unshift({ text: "CI fails", names: verdict.failed, isSerious: true });
  return (
    <li class="change">
      {place && (
        // biome-ignore lint/a11y/noLabelWithoutControl: the checkbox is among the children
        <label class="place-in-train figure muted">
          {children}
          {place}
        </label>
      )}
      <div class="grow">
        <div class="line wrap">
          <a class="name" href={path`/runs/${run}`}>
            <span class="muted small">{change.identifier}</span> {change.title}
          </a>
          <span class="line wrap small">
            {pullNumber && (
              <a class="link" href={path`/pulls/${train.repo}/${pullNumber}`}>
                #{pullNumber}
              </a>
            )}
            {diffstat && (
              <a class="muted figure" href={path`/runs/${run}/changes`}>
                {plural(diffstat.files, "file")} <Diffstat {...diffstat} />
              </a>
            )}
            {change.proof && (
              <a class="line" href={path`/runs/${run}/proof`}>
                <StateBadge state={change.proof} />
              </a>
            )}
            {verdict && <Badge tone={CI[verdict.state][1]}>{CI[verdict.state][0]}</Badge>}
            <Marks marks={marks} />
          </span>
        </div>
        {change.proofSummary && <p class="muted small">{change.proofSummary}</p>}
        {heldBecause && (
          <p class="remark">
            <CirclePause class="warn" />
            <span>
              <Sentence text={heldBecause} />
              {clashesWith.length > 0 && (
                <> See {clashesWith.map((other, at) => [at ? ", " : "", link(train, other)])}.</>
              )}
            </span>
          </p>
        )}
        {stackedOn && (
          <p class="remark">
            <Layers class="muted" />
            <span>Stacked on {link(train, stackedOn)}, which must be accepted too</span>
          </p>
        )}
        {comesAfter.map(({ taskId, title, repo }) => (
          <p key={taskId} class="remark">
            <CircleAlert class="warn" />
            <span>
              It depends on {taskId} ({title}), which is not merged yet. See{" "}
              <a class="link" href={path`/train/${repo}`}>
                the train of {repo}
              </a>
              .
            </span>
          </p>
        ))}
        {concerns.map((concern) => (
          <ToLookAt key={concern.text} run={run} concern={concern} />
        ))}
      </div>
    </li>
  );
}

function link(train: TrainPage, run: string) {
  return (
    <a class="link" href={path`/runs/${run}`}>
      {[...train.ready, ...train.held].find((change) => change.run === run)?.identifier ?? run}
    </a>
  );
}

function ToLookAt({ run, concern }: { run: string; concern: Concern }) {
  const { text, names, isSerious, artifact } = concern;
  return (
    <p class="remark">
      {isSerious ? <CircleAlert class="warn" /> : <Info class="muted" />}
      <span>
        {text}
        {names.map((name, at) => [at ? ", " : ": ", <code key={name}>{name}</code>])}
        {artifact && [
          ": ",
          <a key={artifact} class="link" href={path`/runs/${run}/artifacts`}>
            {artifact}
          </a>,
        ]}
      </span>
    </p>
  );
}
