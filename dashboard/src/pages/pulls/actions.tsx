// Closing, reopening and merging, from a pull request's page.
import { GitMerge } from "lucide-preact";
import { isAtLeast } from "../../core/me";
import { isFinished } from "../../core/runs";
import { Button } from "../../ui/controls";
import { Ask, showDialog } from "../../ui/dialog";
import { showMerge } from "./merge";
import type { PullView } from "./view";

export function Actions({ view }: { view: PullView }) {
  const { detail, run, write } = view;
  const { state, number } = detail.pull;
  const close = () => write("close");
  const confirmClose = () =>
    showDialog(
      <Ask title={`Close #${number}?`} verb="Close it" isDangerous onConfirm={close}>
        <p class="muted">brevi is still at work on it. A round is cancelled, and starts again if you reopen this.</p>
      </Ask>,
    );
  if (state === "merged" || !isAtLeast("member") || detail.missingLink) return null;
  if (state === "closed") return <Button onClick={() => write("reopen")}>Reopen</Button>;
  return (
    <>
      <Button onClick={run && !isFinished(run) ? confirmClose : close}>Close</Button>
      {state === "draft" && <Button onClick={() => write("ready")}>Ready for review</Button>}
      {state === "open" && !detail.troubles.includes("conflict") && (
        <Button kind="primary" icon={GitMerge} onClick={() => showMerge(view)}>
          Merge
        </Button>
      )}
    </>
  );
}
