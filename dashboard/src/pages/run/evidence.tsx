// The change, and the proof of it.
import { ChevronRight, FileDiff, ShieldQuestion } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { duration } from "../../core/format";
import type { Check, Proof, Run } from "../../shapes";
import { Files } from "../../ui/diff";
import { Await, Badge, Card, Empty, Scroller } from "../../ui/layout";
import { filesOf } from "../../ui/patches";
import { StateIcon } from "../../ui/status";
import { Output, Sentence } from "../../ui/text";
import { useArtifactText } from "./artifacts";

export const DIFF = "changes.diff";

const VERDICTS: Record<Proof["status"], [title: string, text: string]> = {
  green: ["Every check passed", "brevi ran the base branch's checks itself, in a fresh sandbox, on commit"],
  red: ["A check failed", "brevi ran the base branch's checks itself, in a fresh sandbox, on commit"],
  unverified: ["Not verified", "Add `verify` to brevi.toml. There was nothing to run on commit"],
};

export function Changes({ run, hasDiff }: { run: Run; hasDiff: boolean }) {
  if (hasDiff) return <Diff run={run} />;
  return (
    <Empty icon={FileDiff} title="No changes to show">
      <p>The diff appears when the agent's first commit is pushed.</p>
    </Empty>
  );
}

function Diff({ run }: { run: Run }) {
  const diff = useArtifactText(run, DIFF);
  const files = useMemo(() => filesOf(diff.data ?? ""), [diff.data]);
  const cut = diff.data?.slice(-100).match(/\n\\ (The diff is cut.*)/)?.[1];
  return (
    <Scroller label="Changes" kind="pane stack">
      <Await what={diff}>{() => <Files files={files} />}</Await>
      {cut && <p class="warn">{cut}</p>}
    </Scroller>
  );
}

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
      <div class="card item">
        <span class="tile">
          <StateIcon state={proof.status} />
        </span>
        <div class="grow">
          <h2>{title}</h2>
          <p class="muted">
            <Sentence text={`${text} \`${proof.commit.slice(0, 12)}\`.`} />
          </p>
        </div>
      </div>
      {proof.checks.map((check) => (
        <CheckView key={check.log} run={run} check={check} />
      ))}
      {!!proof.editedTests?.length && (
        <Card title="The change edits its own checks" aside={<Badge tone="warn">Worth a look</Badge>}>
          {proof.editedTests.map((name) => (
            <p key={name} class="row mono">
              {name}
            </p>
          ))}
        </Card>
      )}
    </Scroller>
  );
}

function CheckView({ run, check }: { run: Run; check: Check }) {
  const [isOpen, setOpen] = useState(check.exitCode !== 0 || run.proof?.checks.length === 1);
  return (
    <details class="card file" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight class="twist" />
        <span class="mono grow">{check.command}</span>
        {check.flaky && <Badge tone="warn">Flaky</Badge>}
        {check.redOnBase && <Badge tone="warn">Fails on the base too</Badge>}
        <span class="muted figure">{duration(check.durationMs)}</span>
        {check.exitCode ? <Badge tone="bad">Exit {check.exitCode}</Badge> : <Badge tone="good">Passed</Badge>}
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
