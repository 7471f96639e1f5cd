import { call, get, path } from "../../core/api";
import { draft } from "../../core/drafts";
import type { Run, Task } from "../../shapes";
import { Ask, showDialog } from "../../ui/dialog";
import { MarkdownEditor } from "../../ui/markdown-editor";

/** For a task whose run has not started. */
export async function showEditTask(run: Run) {
  showDialog(<EditTask task={await get<Task>(path`/api/v1/tasks/${run.ticket.id}?view=full`)} />);
}

function EditTask({ task }: { task: Task }) {
  const edits = draft<{ title?: string; description?: string; labels?: string }>(`task.${task.id}`, {});
  const { title = task.title, description = task.description, labels = task.labels.join(", ") } = edits.value;
  const edit = (part: typeof edits.value) => edits.set({ ...edits.value, ...part });
  const save = async () => {
    const listed = edits.value.labels?.split(",").flatMap((label) => label.trim() || []);
    await call("PATCH", path`/api/v1/tasks/${task.id}`, { ...edits.value, labels: listed });
    edits.clear();
  };
  return (
    <Ask title={`Edit ${task.id}`} verb="Save" onConfirm={save}>
      <input
        aria-label="Title"
        required
        value={title}
        onInput={(event) => edit({ title: event.currentTarget.value })}
      />
      <MarkdownEditor
        label="Description"
        placeholder="Markdown works."
        value={description}
        onInput={(value) => edit({ description: value })}
      />
      <input
        aria-label="Labels"
        placeholder="Labels, such as agent:codex"
        value={labels}
        onInput={(event) => edit({ labels: event.currentTarget.value })}
      />
    </Ask>
  );
}
