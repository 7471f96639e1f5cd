import { Archive, ArchiveRestore, Check, CircleStop, type LucideIcon, Pencil, Reply, RotateCcw } from "lucide-preact";
import { get, path, post, postOnce, unlessDone } from "../../core/api";
import { sentence } from "../../core/format";
import { runs } from "../../core/live";
import { isAtLeast } from "../../core/me";
import { canFollowUp, isFinished } from "../../core/runs";
import { canRetry, successorOf } from "../../core/standing";
import type { Run } from "../../shapes";
import { Ask, showDialog } from "../../ui/dialog";
import { showEditTask } from "./edit-task";
import { hasSpentItsBudget } from "./spend";
import { wordsFor } from "./steer";

export interface Action {
  name: string;
  icon: LucideIcon;
  act: () => unknown;
}

/** Posts an action. If no answer comes, it counts as done once the run no longer offers it, or has made an attempt. */
function perform(run: Run, name: string, verb: string, body?: object) {
  const address = path`/api/runs/${run.id}`;
  const wasDone = async () => {
    const now = await get<Run>(address);
    return now.attempts.length > run.attempts.length || actionsFor(now).every((action) => action.name !== name);
  };
  return post(`${address}/${verb}`, body).catch(unlessDone(wasDone));
}

/** The request names the commit that was on the screen, so that it can never approve a newer one. */
function confirmApproval(run: Run) {
  if (!run.approval) return;
  const { commit, isWeakened, ciFiles } = run.approval;
  const approve = () => perform(run, "Approve change", "approve", { commit });
  showDialog(
    <Ask title={`Approve commit ${commit.slice(0, 7)}?`} verb="Approve" onConfirm={approve}>
      {isWeakened && <p>It weakens the checks, so they may hide that something is broken.</p>}
      {ciFiles.length > 0 && <p>It edits CI. Once it is pushed, that CI may run with the repository's secrets.</p>}
      <p class="muted">A later commit needs an approval of its own.</p>
    </Ask>,
  );
}

/** Words are optional: without any, a follow-up delivers the terminal's edits and addresses a review. */
function FollowUp({ run }: { run: Run }) {
  const words = wordsFor(run);
  const deliver = (key: string) => postOnce(key, path`/api/runs/${run.id}/followup`, { text: words.value });
  return (
    <Ask title="Follow up" verb="Start the follow-up" onConfirm={() => words.send(deliver, "followup")}>
      <textarea
        aria-label="What to change"
        placeholder="What should change? (optional)"
        value={words.value}
        onInput={(event) => words.set(event.currentTarget.value)}
      />
      <p class="muted">
        {run.prUrl
          ? "It also addresses the pull request's feedback, and delivers what you changed in the terminal."
          : "It goes on from the run's branch, and delivers what you changed in the terminal."}
      </p>
    </Ask>
  );
}

export const showFollowUp = (run: Run) => showDialog(<FollowUp run={run} />);

/** An approval takes no words along, so with some typed it is worth a second look. */
function mindingUnsentWords(run: Run, approve: () => unknown) {
  if (!wordsFor(run).value.trim()) return approve();
  showDialog(
    <Ask title="Approve without your message?" verb="Approve as it is" onConfirm={approve}>
      <p class="muted">
        You have typed a message that is not sent. To have it taken into account, go back and send it.
      </p>
    </Ask>,
  );
}

/** Its error then names the setting to raise. */
const isStoppedByBudget = (run: Run) => run.errorCode === "budget" && hasSpentItsBudget(run);

/** What can be done to the run as it stands. The socket brings the outcome. */
export function actionsFor(run: Run): Action[] {
  if (!isAtLeast("member")) return [];
  const ask = (verb: string) => () => perform(run, sentence(verb), verb);
  const isSplit = run.wait?.kind === "sub-tasks";
  const confirmCancel = () =>
    showDialog(
      <Ask title="Cancel this run?" verb="Cancel the run" isDangerous onConfirm={ask("cancel")}>
        <p class="muted">
          {isSplit ? "Its open sub-tasks are cancelled too." : "The agent stops now."} What was pushed stays, and the
          run can be retried.
        </p>
      </Ask>,
    );
  const approvePlan = () => perform(run, "Approve plan", "approve", { attempt: run.attempts.length });
  const isSuperseded = !!successorOf(run, runs.value.values());
  const canEdit = run.ticket.source === "task" && run.status === "queued" && !run.attempts.length;
  return [
    run.awaiting === "plan" && {
      name: "Approve plan",
      icon: Check,
      act: () => mindingUnsentWords(run, approvePlan),
    },
    run.awaiting === "change" && {
      name: "Approve change",
      icon: Check,
      act: () => mindingUnsentWords(run, () => confirmApproval(run)),
    },
    canRetry(run) && !isSuperseded && !isStoppedByBudget(run) && { name: "Retry", icon: RotateCcw, act: ask("retry") },
    canEdit && { name: "Edit", icon: Pencil, act: () => showEditTask(run) },
    canFollowUp(run) && !isSuperseded && { name: "Follow up", icon: Reply, act: () => showFollowUp(run) },
    !isFinished(run) && { name: "Cancel", icon: CircleStop, act: confirmCancel },
    isFinished(run) && !run.archivedAt && { name: "Archive", icon: Archive, act: ask("archive") },
    !!run.archivedAt && { name: "Unarchive", icon: ArchiveRestore, act: ask("unarchive") },
  ].filter((action) => action !== false);
}
