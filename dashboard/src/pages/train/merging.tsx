// Asking for the accepted changes to be merged, and showing how far that has come.
import { CircleHelp } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import { get, path, post, unlessDone } from "../../core/api";
import { plural } from "../../core/format";
import { marksOf } from "../../core/standing";
import type { Merging, MergingStep, TrainChange, TrainCi, TrainPage } from "../../shapes";
import { Button, Copyable } from "../../ui/controls";
import { Ask, showDialog } from "../../ui/dialog";
import { Card, Notice } from "../../ui/layout";
import { StateIcon } from "../../ui/status";
import { Ago, Sentence } from "../../ui/text";
import { MethodChoice, rememberMethod } from "../pulls/merge";
import { troublesOf } from "./change";

const PARTLY_MERGED = "The checks ran on the whole set, and not on the part that was merged.";

export const isActive = (merging?: Merging) => merging?.status === "proving" || merging?.status === "merging";
const isMerged = ({ state }: MergingStep) => state === "merged" || state === "checked";

export function askToMerge(
  train: TrainPage,
  accepted: TrainChange[],
  ci: TrainCi | undefined,
  onAsked: () => Promise<void>,
) {
  const changes = accepted.map(({ run, head, comesAfter }) => ({ run, head, isEarly: comesAfter.length > 0 }));
  const address = path`/api/trains/${train.repo}`;
  const wasAsked = async () => (await get<TrainPage>(`${address}/page`)).merging?.askedAt !== train.merging?.askedAt;
  const send = async (method: string) => {
    await post(`${address}/merge`, { changes, method }).catch(unlessDone(wasAsked));
    await onAsked();
  };
  if (!train.hasForge) return send("merge");
  const title = `Merge ${plural(changes.length, "change")} of ${train.repo}?`;
  return showDialog(
    <Ask title={title} verb="Merge" onConfirm={(values) => send(rememberMethod(values))}>
      <p class="muted">
        brevi proves exactly these together, then merges them in order, through your account. A branch that the forge
        wants up to date is moved to the base first. It stops if anyone else moves a branch or the base, or if the forge
        refuses.
      </p>
      <Troubled changes={accepted} ci={ci} />
      <OutOfOrder changes={accepted} />
      <MethodChoice />
    </Ask>,
  );
}

/** A warning of what speaks against merging these, though the forge may well allow it. */
function Troubled({ changes, ci }: { changes: TrainChange[]; ci?: TrainCi }) {
  const warnings = changes.flatMap((change) => {
    const labels = marksOf(undefined, troublesOf(change, ci)).map(({ label }) => label);
    return labels.length ? [`${change.identifier}: ${labels.join(", ")}.`] : [];
  });
  return warnings.length ? <Notice tone="warn" text={warnings.join(" ")} /> : null;
}

/** A warning for each of these changes that would be merged before one that it depends on, in another repository. */
export function OutOfOrder({ changes }: { changes: TrainChange[] }) {
  const warnings = changes.flatMap(({ identifier, comesAfter }) =>
    comesAfter.map(
      ({ taskId, repo }) => `${identifier} would be merged before ${taskId} in ${repo}, which it depends on.`,
    ),
  );
  return warnings.length ? <Notice tone="warn" text={warnings.join(" ")} /> : null;
}

function headline({ status, steps }: Merging): string {
  const all = plural(steps.length, "change");
  const merged = steps.filter(isMerged).length;
  return {
    proving: `Proving ${all} together`,
    merging: `Merging: ${merged} of ${all} done`,
    merged: `Merged ${all}`,
    stopped: `Stopped, with ${merged} of ${all} merged`,
    "by-hand": `Proved ${all}, to merge by hand`,
  }[status];
}

export function Progress({ merging, reload }: { merging: Merging; reload: () => Promise<unknown> }) {
  const { steps, status, reason, waitsFor } = merging;
  const isAtWork = isActive(merging);
  const merged = steps.filter(isMerged).length;
  const next = steps.find((step) => !isMerged(step));
  const title = useRef<HTMLSpanElement>(null);
  // The button that asked for it is gone, and may have been far down the page.
  useEffect(() => {
    if (isAtWork) title.current?.focus();
  }, [merging.askedAt]);
  const stop = async () => {
    await post(path`/api/trains/${merging.repo}/stop`);
    await reload();
  };
  const stopButton = (
    <Button kind="danger" needs="member" disabled={!!reason} onClick={stop}>
      {reason ? "Stopping" : "Stop"}
    </Button>
  );
  return (
    <Card
      title={
        <span ref={title} tabIndex={-1} role="status">
          {headline(merging)}
        </span>
      }
      aside={isAtWork && stopButton}
    >
      <div class="stack merging">
        {isAtWork && <progress aria-label="Changes merged" max={steps.length} value={merged} />}
        {isAtWork && waitsFor && <Sentence text={waitsFor} />}
        {status === "stopped" && (
          <Notice tone="warn" text={merged && next ? `${reason} ${PARTLY_MERGED}` : `${reason}`} />
        )}
        <details open={isAtWork || status === "stopped"}>
          <summary class="muted">
            Asked for by {merging.by.name}, <Ago at={merging.askedAt} />
            {!merging.commands && `; by ${merging.method}`}
          </summary>
          <ol>
            {steps.map((step) => (
              <li key={step.run} class="remark">
                <StepIcon step={step} isAtWork={isAtWork} isNext={status === "merging" && step === next} />
                <span>
                  <a href={path`/runs/${step.run}`}>
                    <span class="muted small">{step.identifier}</span> {step.title}
                  </a>
                  {!isAtWork && step.state === "sent" && " (the forge did not say whether this was merged)"}
                </span>
              </li>
            ))}
          </ol>
        </details>
      </div>
      {merging.commands && <Commands text={merging.commands} />}
    </Card>
  );
}

function StepIcon({ step, isAtWork, isNext }: { step: MergingStep; isAtWork: boolean; isNext: boolean }) {
  if (isMerged(step)) return <StateIcon state="merged" />;
  if (isNext) return <StateIcon state="running" label="Being merged" />;
  if (step.state === "sent") return <CircleHelp class="warn" role="img" aria-label="Not known" />;
  return <StateIcon state="queued" label={isAtWork ? "Waiting" : "Not merged"} />;
}

export function Commands({ text }: { text: string }) {
  return (
    <div class="stack merging">
      <p class="muted">
        This repository has no pull requests. These commands merge the proven commits, and git refuses the last of them
        if the base has moved.
      </p>
      <Copyable text={text} />
    </div>
  );
}
