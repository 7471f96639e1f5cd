import { ArrowDown } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { isFinished, isWorking } from "../../core/runs";
import type { ActivityLine, Run, Step } from "../../shapes";
import { Button } from "../../ui/controls";
import { Failure, Skeleton } from "../../ui/layout";
import { StateIcon } from "../../ui/status";
import type { Log } from "./log";
import { StepView } from "./step";

const AHEAD_PX = 1500;
const AT_END_PX = 40;

interface Entry {
  key: string;
  line: ActivityLine;
  step: Step;
  result?: Step;
}

/** Each result goes with its call. One whose call is outside the window stands alone. */
function entriesOf(lines: ActivityLine[]): Entry[] {
  const calls = new Map<string, Entry>();
  return lines.flatMap((line) =>
    line.steps.flatMap((step, at) => {
      const callKey = `${line.candidate} ${step.callId}`; // the candidates of a race may use the same ids
      const [entry, call] = [{ key: `${line.n}.${at}`, line, step }, calls.get(callKey)];
      if (step.kind === "call") calls.set(callKey, entry);
      if (step.kind !== "result" || !call) return [entry];
      call.result = step;
      return [];
    }),
  );
}

/** What an attempt's heading adds: that it is a round, or why the one before it failed. The log has neither. */
function remarkOn({ kind, text }: Step, { attempts }: Run): string | undefined {
  if (kind !== "attempt") return undefined;
  const at = attempts.findIndex(({ number }) => text === `Attempt ${number}`);
  const before = attempts[at - 1];
  if (before?.outcome === "failed" && before.error) return `The one before failed: ${before.error}`;
  return attempts[at]?.kind === "follow-up" ? "A follow-up" : undefined;
}

export function Activity({ run, log }: { run: Run; log: Log }) {
  const held = log.window.value;
  const { scroller, onScroll } = useSteadyScroll(log);
  if (!held) return log.error.value ? <Failure error={log.error.value} retry={() => log.later()} /> : <Skeleton />;
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <section class="scroller activity" aria-label="Activity" tabIndex={0} ref={scroller} onScroll={onScroll}>
        {entriesOf(held.lines).map(({ key, line, step, result }) => (
          <StepView
            key={key}
            line={line}
            step={step}
            result={result}
            isLive={isWorking(run)}
            remark={remarkOn(step, run)}
          />
        ))}
        {!isFinished(run) && run.status !== "waiting" && held.last >= held.total && (
          <p class="step line muted">
            <StateIcon state={run.status} />
            {isWorking(run) ? "Working…" : "Waiting for a worker…"}
          </p>
        )}
      </section>
      <div class="floating">
        {!log.isFollowing.value && (
          <Button icon={ArrowDown} onClick={() => log.follow()}>
            Latest
          </Button>
        )}
      </div>
    </>
  );
}

/** Keeps the reader's line in place while lines come and go at either end, and fetches more near an end. */
function useSteadyScroll(log: Log) {
  const scroller = useRef<HTMLElement>(null);
  const anchor = useRef<{ element: HTMLElement; offset: number } | undefined>(undefined);
  const seenTop = useRef(0);
  const held = log.window.value;

  const look = (box: HTMLElement) => {
    const steps = [...box.querySelectorAll<HTMLElement>("[data-line]")];
    const element = steps.find((step) => step.offsetTop >= box.scrollTop);
    anchor.current = element && { element, offset: element.offsetTop };
    seenTop.current = box.scrollTop;
    if (!held) return;
    const isNearEnd = box.scrollHeight - box.scrollTop - box.clientHeight < AHEAD_PX;
    if (box.scrollTop < AHEAD_PX && held.first > 1) log.earlier();
    else if ((isNearEnd || log.isFollowing.value) && held.last < held.total) log.later();
  };

  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box) return;
    const target = box.querySelector<HTMLElement>(`[data-line="${log.target}"]`);
    const kept = anchor.current?.element.isConnected ? anchor.current : undefined;
    const moved = kept ? kept.element.offsetTop - kept.offset : 0;
    log.target = undefined;
    if (target) box.scrollTop = target.offsetTop;
    else if (log.isFollowing.value) box.scrollTop = box.scrollHeight;
    else if (moved) box.scrollTop = seenTop.current + moved;
    look(box);
  }, [held]);

  const onScroll = () => {
    const box = scroller.current;
    if (!box || !held || box.scrollTop === seenTop.current) return;
    const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < AT_END_PX;
    log.isFollowing.value = isAtEnd && (log.isFollowing.value || held.last >= held.total);
    look(box);
  };
  return { scroller, onScroll };
}
