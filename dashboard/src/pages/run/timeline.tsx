import { sentence } from "../../core/format";
import { isWorking } from "../../core/runs";
import type { Outline, PhaseSpan, Run } from "../../shapes";
import { Elapsed } from "../../ui/text";

export const phaseName = (phase: string) => (phase === "setup" ? "Set up" : sentence(phase));

export function Timeline({ run, outline, onJump }: { run: Run; outline?: Outline; onJump: (line: number) => void }) {
  const attempt = outline?.phases.at(-1)?.attempt;
  const spans = outline?.phases.filter((span) => span.attempt === attempt) ?? [];
  const toneOf = (span: PhaseSpan, next?: PhaseSpan) => {
    if (!next && isWorking(run)) return "busy";
    if (!next && run.status !== "completed") return run.status === "failed" ? "bad" : "warn";
    const wasSentBack = next?.phase === "implement" || (run.proof?.status === "red" && next?.phase === "deliver");
    return span.phase === "verify" && wasSentBack ? "bad" : "good";
  };
  if (!run.attempts.length) return null;
  return (
    <ol class="timeline" aria-label="Phases">
      {spans.map((span, at) => (
        <li key={span.n} class={toneOf(span, spans[at + 1])}>
          <button type="button" onClick={() => onJump(span.n)}>
            <strong>{phaseName(span.phase)}</strong>
            <Elapsed from={span.startedAt} to={span.endedAt ?? run.finishedAt} />
          </button>
        </li>
      ))}
    </ol>
  );
}
