// The commands of a proof, each of which opens to its log.
import { ChevronRight } from "lucide-preact";
import { useState } from "preact/hooks";
import { duration, plural } from "../../core/format";
import type { Check, Run } from "../../shapes";
import { Await, Badge } from "../../ui/layout";
import { Output } from "../../ui/text";
import { useArtifactText } from "./artifacts";

export const hasFailed = (check: Check) => check.exitCode !== 0 && !check.excused;

interface CheckProps {
  run: Run;
  check: Check;
  startsOpen?: boolean;
  /** It ran on another tree than the change's, where neither outcome is a fault. */
  isTrial?: boolean;
}

export function CheckView({ run, check, startsOpen = false, isTrial }: CheckProps) {
  const [isOpen, setOpen] = useState(startsOpen);
  const isFailure = isTrial ? check.exitCode !== 0 : hasFailed(check);
  return (
    <details class="card file" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary class="wrap">
        <ChevronRight class="twist" />
        <span class="mono grow command">{check.command}</span>
        <span class="line wrap">
          {check.flaky && <Badge tone="warn">Flaky</Badge>}
          {!isTrial && check.excused && <Badge>Old failures excused</Badge>}
          {!isTrial && !check.excused && check.redOnBase && <Badge tone="warn">Fails on the base too</Badge>}
          {check.tests !== undefined && <span class="muted figure">{plural(check.tests, "test")}</span>}
          <span class="muted figure">{duration(check.durationMs)}</span>
          <Badge tone={isTrial ? "muted" : isFailure ? "bad" : "good"}>
            {isFailure ? `Exit ${check.exitCode}` : "Passed"}
          </Badge>
        </span>
      </summary>
      {isOpen && <CheckLog run={run} name={check.log} />}
    </details>
  );
}

/** The checks as they ran on another tree, for comparison. */
export function Trial({ run, title, checks }: { run: Run; title: string; checks?: Check[] }) {
  if (!checks?.length) return null;
  return (
    <>
      <h2 class="caption">{title}</h2>
      {checks.map((check) => (
        <CheckView key={check.log} run={run} check={check} isTrial />
      ))}
    </>
  );
}

function CheckLog({ run, name }: { run: Run; name: string }) {
  return (
    <Await what={useArtifactText(run, name)}>
      {(text) => <Output text={text || "It printed nothing."} lines={40} />}
    </Await>
  );
}
