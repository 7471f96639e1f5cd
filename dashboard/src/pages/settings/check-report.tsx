// What a check found: first what stands in the way, then the facts.
import type { ComponentChildren } from "preact";
import { duration } from "../../core/format";
import type { BaseCheck, CheckReport, SomeTests } from "../../shapes";
import { Notice } from "../../ui/layout";
import { Output, Sentence } from "../../ui/text";

const MAX_NAMED = 8;

export function ReportView({ report }: { report: CheckReport }) {
  const commands = (lines: string[] = []) => lines.map((line) => <code key={line}>{line}</code>);
  const dropped = report.dropped.map(({ command, reason }) => (
    <span key={command}>
      <code>{command}</code> <Sentence text={reason} />
    </span>
  ));
  return (
    <>
      {report.obstacles.map(({ cause, fix, output }) => (
        <div key={cause} class="stack">
          <Notice tone={report.status === "failed" ? "bad" : "warn"} text={`${cause} ${fix}`} />
          {output && <Output text={output} />}
        </div>
      ))}
      <dl class="check-report">
        <Fact name="Commit" lines={commands([report.commit.slice(0, 12)])} />
        <Fact name="Tools" lines={report.tools} />
        <Fact name="Set-up" lines={commands(report.recipe.setup)} />
        <Fact name="Services" lines={commands(report.recipe.start)} />
        <Fact name="Checks" lines={report.checks.map((check) => <CheckResult key={check.command} check={check} />)} />
        <Fact name="Failing" lines={named(report.unlistedFailures)} />
        <Fact name="Known failures" lines={named(report.listedFailures)} />
        <Fact name="Listed, but passing" lines={named(report.listedButPassing)} />
        <Fact name="Flaky" lines={named(report.flaky)} />
        <Fact name="Refused hosts" lines={report.refusedHosts} />
        <Fact name="Dropped" lines={dropped} />
        <Fact name="Set-up time" lines={[duration(report.setupMs)]} />
        <Fact name="Notes" lines={report.notes.map((note) => <Sentence key={note} text={note} />)} />
      </dl>
    </>
  );
}

function Fact({ name, lines }: { name: string; lines: ComponentChildren[] }) {
  if (!lines.length) return null;
  return (
    <div>
      <dt>{name}</dt>
      {lines.map((line, place) => (
        <dd key={place}>{line}</dd>
      ))}
    </div>
  );
}

function CheckResult({ check }: { check: BaseCheck }) {
  const counts = Object.entries(check.tests ?? {}).filter(([, count]) => count > 0);
  const facts = counts.map(([outcome, count]) => `${count.toLocaleString()} ${outcome}`);
  if (!facts.length) facts.push(check.exitCode ? `exit ${check.exitCode}` : "passed");
  return (
    <>
      <code>{check.command}</code> <span class={check.isSound ? "good" : "bad"}>{facts.join(", ")}</span>{" "}
      <span class="muted">in {duration(check.durationMs)}</span>
    </>
  );
}

function named({ count, names }: SomeTests): string[] {
  const shown = names.slice(0, MAX_NAMED);
  return count > shown.length ? [...shown, `and ${(count - shown.length).toLocaleString()} more`] : shown;
}
