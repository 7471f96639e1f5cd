// A run's proof: the verdict, the summary, what a reviewer must look at, and then the checks.
import { FlaskConical, ShieldQuestion } from "lucide-preact";
import { approvalOf, type Tone, verdictOf } from "../../core/runs";
import type { Proof, Reproof, Run, WithoutChange } from "../../shapes";
import { Empty, Scroller } from "../../ui/layout";
import { StateIcon } from "../../ui/status";
import { Sentence } from "../../ui/text";
import { CheckView, hasFailed, Trial } from "./checks";
import { isSerious, LeftOut, Names, StrayFiles } from "./findings";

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
  const minor = proof.findings?.filter((finding) => !isSerious(finding)) ?? [];
  return (
    <Scroller label="Proof" kind="pane stack">
      <Verdict run={run} proof={proof} />
      {!proof.summary && proof.withoutChange && <NeedOfChange {...proof.withoutChange} />}
      <ToLookAt run={run} proof={proof} />
      {proof.checks.length > 0 && <h2 class="caption">Checks</h2>}
      {proof.checks.map((check) => (
        <CheckView key={check.log} run={run} check={check} startsOpen={hasFailed(check)} />
      ))}
      {(minor.length > 0 || !!proof.editedTests?.length) && <h2 class="caption">Tests</h2>}
      {minor.map((finding) => (
        <Names key={finding.title} {...finding} startsOpen={finding.kind === "excused"} />
      ))}
      <Names title="It changes these tests" names={proof.editedTests} level="info" />
      <Trial run={run} title="On the base" checks={proof.baseChecks} />
      <Trial run={run} title="On the base, with the change's tests" checks={proof.withoutChange?.checks} />
      <Trial run={run} title="On the change, with the base's tests" checks={proof.oldTestChecks} />
    </Scroller>
  );
}

function Verdict({ run, proof }: { run: Run; proof: Proof }) {
  const how = proof.checks.length
    ? "brevi ran the base branch's checks itself, in a fresh sandbox, on commit"
    : "Add `verify` to brevi.toml. There was nothing to run on commit";
  return (
    <div class="card item">
      <span class="tile">
        <StateIcon state={proof.status} />
      </span>
      <div class="grow">
        <h2>{verdictOf(run)}</h2>
        {proof.summary && <p>{proof.summary}</p>}
        <p class="muted">
          <Sentence text={`${how} \`${proof.commit.slice(0, 12)}\`.`} />
          {proof.base && <Sentence text={` This proof is for the base at \`${proof.base.slice(0, 12)}\`.`} />}
        </p>
        {proof.again && <Again again={proof.again} />}
      </div>
    </div>
  );
}

const AGAIN: Record<Reproof["status"], string> = {
  green: "Verified again",
  weakened: "Weakened",
  unverified: "No test ran",
  red: "The checks fail",
  "red-base": "Not verified",
  conflict: "A conflict",
};

/** How the change has fared on a later base. */
function Again({ again }: { again: Reproof }) {
  const merge = `\`${again.head.slice(0, 12)}\` into the base at \`${again.base.slice(0, 12)}\``;
  return (
    <p>
      <strong>{AGAIN[again.status]}</strong> <Sentence text={`on merging ${merge}.`} /> {again.detail}
    </p>
  );
}

function ToLookAt({ run, proof }: { run: Run; proof: Proof }) {
  const approval = approvalOf(run);
  return (
    <>
      <StrayFiles run={run} />
      {approval?.approvedAt ? (
        <Names title="A person accepted its change to CI" names={approval.ciFiles} level="info" startsOpen />
      ) : (
        <Names title="It changes CI, so it is not pushed until it is approved" names={approval?.ciFiles} level="warn" />
      )}
      {proof.findings?.filter(isSerious).map((finding) => (
        <Names key={finding.title} {...finding} />
      ))}
      <Names title="It deletes tests" names={proof.deletedTests} level="warn" />
      <Names title="It skips tests" names={proof.skippedTests} level="warn" />
      <Names title="It edits CI or check configuration" names={proof.editedConfig} level="warn" />
      <LeftOut run={run} />
    </>
  );
}

/** For a proof that was stored with no summary. */
function NeedOfChange({ outcome, checks }: WithoutChange) {
  const [title, text, tone] = checks.length ? TRIALS[outcome] : ONLY_TESTS;
  return (
    <div class="card item">
      <span class="tile">
        <FlaskConical class={tone} />
      </span>
      <div class="grow">
        <h2>{title}</h2>
        <p class="muted">{text}</p>
      </div>
    </div>
  );
}
