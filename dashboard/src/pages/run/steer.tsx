import { ArrowUp } from "lucide-preact";
import { useState } from "preact/hooks";
import { path, postOnce } from "../../core/api";
import { message } from "../../core/drafts";
import { useAction } from "../../core/hooks";
import { isAtLeast } from "../../core/me";
import { canFollowUp, isFinished } from "../../core/runs";
import type { Run } from "../../shapes";
import { Button, Form, Problem } from "../../ui/controls";
import { toast } from "../../ui/toasts";

const PROMPTS = {
  plan: "Ask for changes to the plan…",
  change: "Send it back to the agent…",
  question: "Answer the question…",
  work: "Steer the agent…",
};

/** What is being written to a run's agent. Every box for that, and the follow-up's dialog, shows the same text. */
export const wordsFor = (run: Run) => message(`run.${run.id}`, "");

/** Where it is not offered it stays while it has text or the focus. After the run's end it starts a follow-up. */
export function Steer({ run, isOffered }: { run: Run; isOffered: boolean }) {
  const [hasFocus, setHasFocus] = useState(false);
  const words = wordsFor(run);
  const { busy, error, run: perform } = useAction();
  const hasEnded = isFinished(run);
  const verb = hasEnded ? "followup" : "steer";
  const canSend = !!words.value.trim() && (!hasEnded || canFollowUp(run));
  const send = async () => {
    await words.send((key) => postOnce(key, path`/api/runs/${run.id}/${verb}`, { text: words.value }), verb);
    toast(hasEnded ? "The follow-up is queued" : "Sent to the agent");
  };
  const isShown = (isOffered && !hasEnded) || words.value || hasFocus;
  if (!isAtLeast("member") || !isShown) return null;
  return (
    <Form class="steer" onSubmit={() => canSend && perform(send)}>
      <Problem text={error} />
      {hasEnded && (
        <p class="muted small">
          {canFollowUp(run)
            ? "The run has ended, so this starts a follow-up."
            : "The run has ended, and this was not sent."}
        </p>
      )}
      <div class="editor">
        <textarea
          rows={1}
          aria-label="Message to the agent"
          placeholder={PROMPTS[run.awaiting ?? "work"]}
          value={words.value}
          onFocus={() => setHasFocus(true)}
          onBlur={() => setHasFocus(false)}
          onInput={(event) => words.set(event.currentTarget.value)}
        />
        <Button kind="primary" icon={ArrowUp} label="Send" busy={busy} disabled={!canSend} />
      </div>
    </Form>
  );
}
