import { Archive, ArchiveRestore, Check, CircleStop, type LucideIcon, Reply, RotateCcw } from "lucide-preact";
import { path, post } from "../../core/api";
import { awaitsApproval, hasOpenPull, isFinished } from "../../core/runs";
import type { Run } from "../../shapes";
import { Ask, showDialog } from "../../ui/dialog";

export interface Action {
  name: string;
  icon: LucideIcon;
  act: () => unknown;
}

/** What can be done to the run as it stands. The socket brings the outcome. */
export function actionsFor(run: Run): Action[] {
  const ask = (verb: string) => () => post(path`/api/runs/${run.id}/${verb}`);
  const confirmCancel = () =>
    showDialog(
      <Ask title="Cancel this run?" verb="Cancel the run" isDangerous onConfirm={ask("cancel")}>
        <p class="muted">The agent stops now. What was pushed stays, and the run can be retried.</p>
      </Ask>,
    );
  const canRetry = ["failed", "cancelled", "waiting"].includes(run.status) && !awaitsApproval(run);
  return [
    awaitsApproval(run) && { name: "Approve plan", icon: Check, act: ask("approve") },
    canRetry && { name: "Retry", icon: RotateCcw, act: ask("retry") },
    isFinished(run) && hasOpenPull(run) && { name: "Follow up", icon: Reply, act: ask("followup") },
    !isFinished(run) && { name: "Cancel", icon: CircleStop, act: confirmCancel },
    isFinished(run) && !run.archivedAt && { name: "Archive", icon: Archive, act: ask("archive") },
    !!run.archivedAt && { name: "Unarchive", icon: ArchiveRestore, act: ask("unarchive") },
  ].filter((action) => action !== false);
}
