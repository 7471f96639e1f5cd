import { ChevronRight, FlaskConical, ShieldQuestion } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { duration } from "../../core/format";
import type { Tone } from "../../core/runs";
import type { Check, Proof, Run, WithoutChange } from "../../shapes";
import { Await, Badge, Card, Empty, Scroller } from "../../ui/layout";
import { StateIcon } from "../../ui/status";
import { Output, Sentence } from "../../ui/text";
import { useArtifactText } from "./artifacts";

const HOW = "brevi ran the base branch's checks itself, in a fresh sandbox, on commit";
const VERDICTS: Record<Proof["status"], [title: string, text: string]> = {
  green: ["Every check passed", HOW],
  red: ["A check failed", HOW],
  weakened: ["Weakened", "The checks pass, but the change weakens them, on commit"],
  unverified: ["Not verified", "Add `verify` to brevi.toml. There was nothing to run on commit"],
};
const TRIALS: Record<WithoutChange["outcome"], [title: string, text: string, tone: Tone]> = {
  fails: [
    "Fails without the change, passes with it",
    "brevi ran the checks again with only its tests on the base.",
    "good",
  ],
  passes: ["Its tests pass without the change too", "So they do not show that it works.", "warn"],
  inconclusive: [
    "It is not known whether its tests need the change",
    "What failed on the base can fail without them too.",
    "muted",
  ],
};
const ONLY_TESTS = ["It changes only tests", "There is no other change to try them without.", "muted"] as const;

export function ProofView({ run }: { run: Run }) {
  const { proof } = run;
  if (!proof) {
    return (
      <Empty icon={ShieldQuestion} title="No proof yet">
        <p>Once there is a commit, brevi runs the repository's checks on it.</p>
      </Empty>
    );
  }
  const [title, text] = VERDICTS[proof.status];
  return (
    <Scroller label="Proof" kind="pane stack">
      <Verdict title={title} text={`${text} \`${proof.commit.slice(0, 12)}\`.`}>
        <StateIcon state={proof.status} />
      </Verdict>
      {proof.checks.map((check) => (
        <CheckView key={check.log} run={run} check={check} startsOpen={!!check.exitCode || proof.checks.length === 1} />
      ))}
      {proof.withoutChange && <Trial run={run} {...proof.withoutChange} />}
      <Edits title="It deletes tests" names={proof.deletedTests} isWorrying />
      <Edits title="It skips tests" names={proof.skippedTests} isWorrying />
      <Edits title="It edits CI or check configuration" names={proof.editedConfig} isWorrying />
      <Edits title="It changes these tests" names={proof.editedTests} />
    </Scroller>
  );
}

function Verdict({ title, text, children }: { title: string; text: string; children: ComponentChildren }) {
  return (
    <div class="card item">
      <span class="tile">{children}</span>
      <div class="grow">
        <h2>{title}</h2>
        <p class="muted">
          <Sentence text={text} />
        </p>
      </div>
    </div>
  );
}

function Trial({ run, outcome, checks }: { run: Run } & WithoutChange) {
  const [title, text, tone] = checks.length ? TRIALS[outcome] : ONLY_TESTS;
  return (
    <>
      <Verdict title={title} text={text}>
        <FlaskConical class={tone} />
      </Verdict>
      {checks.map((check) => (
        <CheckView key={check.log} run={run} check={check} isTrial />
      ))}
    </>
  );
}

function Edits({ title, names, isWorrying }: { title: string; names?: string[]; isWorrying?: boolean }) {
  return names?.length ? (
    <Card title={title} aside={isWorrying && <Badge tone="warn">Worth a look</Badge>}>
      <Output text={names.join("\n")} lines={20} />
    </Card>
  ) : null;
}

interface CheckProps {
  run: Run;
  check: Check;
  startsOpen?: boolean;
  /** It ran without the change, where neither outcome is a fault. */
  isTrial?: boolean;
}

function CheckView({ run, check, startsOpen = false, isTrial }: CheckProps) {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details class="card file" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary class="wrap">
        <ChevronRight class="twist" />
        <span class="mono grow command">{check.command}</span>
        {check.flaky && <Badge tone="warn">Flaky</Badge>}
        {check.redOnBase && <Badge tone="warn">Fails on the base too</Badge>}
        <span class="muted figure">{duration(check.durationMs)}</span>
        <Badge tone={isTrial ? "muted" : check.exitCode ? "bad" : "good"}>
          {check.exitCode ? `Exit ${check.exitCode}` : "Passed"}
          {isTrial && " without the change"}
        </Badge>
      </summary>
      {isOpen && <CheckLog run={run} name={check.log} />}
    </details>
  );
}

function CheckLog({ run, name }: { run: Run; name: string }) {
  return (
    <Await what={useArtifactText(run, name)}>
      {(text) => <Output text={text || "It printed nothing."} lines={40} />}
    </Await>
  );
}
