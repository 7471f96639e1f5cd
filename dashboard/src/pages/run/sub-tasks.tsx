import { path } from "../../core/api";
import { runs } from "../../core/live";
import type { Tone } from "../../core/runs";
import { type Mark, markOf } from "../../core/standing";
import type { ChecklistItem, Run, SubTask } from "../../shapes";
import { Card } from "../../ui/layout";
import { Marks } from "../../ui/standing";
import { External } from "../../ui/text";

const TONES: Record<ChecklistItem["state"], Tone> = {
  held: "muted",
  working: "busy",
  asking: "warn",
  failed: "bad",
  stopped: "warn",
  review: "good",
  done: "merged",
  dropped: "muted",
  cancelled: "muted",
};

/** While a sub-task's run goes on or waits for a review, it has the same mark here as on Home. */
function markOfItem({ state, remark, runId = "" }: ChecklistItem): Mark {
  const run = ["working", "asking", "review"].includes(state) ? runs.value.get(runId) : undefined;
  return (run && markOf(run)) ?? { label: remark, tone: TONES[state] };
}

/** The sub-tasks that a plan proposes, and once it is approved, how each stands. */
export function SubTasks({ run }: { run: Run }) {
  const proposed = run.plan?.subTasks;
  if (!proposed) return null;
  const done = run.checklist?.filter(({ state }) => state === "done").length;
  const note = done === undefined ? "Approval creates these" : `${done} of ${proposed.length} done`;
  return (
    <Card title="Sub-tasks" aside={<span class="muted">{note}</span>}>
      <ol class="sub-tasks">
        {proposed.map((subTask, index) => (
          <Row key={index} subTask={subTask} item={run.checklist?.[index]} />
        ))}
      </ol>
    </Card>
  );
}

function Row({ subTask, item }: { subTask: SubTask; item?: ChecklistItem }) {
  const { title, repo } = item ?? subTask;
  const after = subTask.after.length > 0 && `after ${subTask.after.join(", ")}`;
  return (
    <li>
      <div class="line wrap">
        <strong>
          {item?.runId ? (
            <a class="link" href={path`/runs/${item.runId}`}>
              {title}
            </a>
          ) : (
            title
          )}
        </strong>
        <span class="muted">{[repo, after, item?.taskId].filter(Boolean).join(" · ")}</span>
        {item && <Marks marks={[markOfItem(item)]} />}
        {item?.prUrl && <External href={item.prUrl}>Pull request</External>}
      </div>
      {subTask.description && <p class="muted">{subTask.description}</p>}
    </li>
  );
}
