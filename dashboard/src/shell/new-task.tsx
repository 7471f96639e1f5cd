import { path, postOnce } from "../core/api";
import { message } from "../core/drafts";
import { useAction } from "../core/hooks";
import { host } from "../core/live";
import { isAtLeast } from "../core/me";
import { navigate } from "../core/router";
import type { Task } from "../shapes";
import { Button, Form, Problem } from "../ui/controls";
import { closeDialog, Dialog, showDialog } from "../ui/dialog";
import { MarkdownEditor } from "../ui/markdown-editor";
import { attempt, toast } from "../ui/toasts";
import { MODIFIER } from "./places";

export const PRIORITIES = ["No priority", "Urgent", "High", "Medium", "Low"];
const RACE_SIZES = [2, 3, 4]; // a `race:N` label gives more

const EMPTY = { title: "", description: "", repo: "", priority: 0, race: "", labels: "", isPlanFirst: false };
const unsent = () => message("new-task", EMPTY);
const LAST_REPO = "brevi.repo";

export function showNewTask() {
  if (!isAtLeast("member")) return;
  if (Object.keys(host.value.config.repos).length) showDialog(<NewTask />);
  else if (isAtLeast("admin")) attempt(addRepositoryFirst);
  else toast("There is no repository yet; ask an admin to add one");
}

async function addRepositoryFirst() {
  (await import("../pages/settings/add-repository")).showAddRepository(showNewTask);
}

async function create(values: FormData) {
  const { value, send } = unsent();
  const labels = [value.isPlanFirst ? "plan" : "", value.race, ...value.labels.split(",")];
  const request = {
    title: value.title,
    description: value.description,
    repo: values.get("repo"),
    priority: value.priority,
    labels: labels.map((label) => label.trim()).filter(Boolean),
  };
  const task = await send((key) => postOnce<Task>(key, "/api/v1/tasks", request));
  localStorage.setItem(LAST_REPO, task.repo ?? "");
  closeDialog();
  if (task.run_id) navigate(path`/runs/${task.run_id}`);
  else toast(`Created ${task.id}`);
}

function NewTask() {
  const { busy, error, run } = useAction();
  const { value, set, clear } = unsent();
  const { title, description, priority, race, labels, isPlanFirst } = value;
  const repo = value.repo || localStorage.getItem(LAST_REPO);
  const edit = (changes: Partial<typeof EMPTY>) => set({ ...value, ...changes });
  return (
    <Dialog label="New task" kind="wide">
      <Form class="stack new-task" onSubmit={(values) => run(() => create(values))}>
        <input
          class="headline"
          aria-label="Title"
          placeholder="What should be done?"
          required
          value={title}
          onInput={(event) => edit({ title: event.currentTarget.value })}
        />
        <MarkdownEditor
          label="Description"
          placeholder="Add context, and say what done looks like. Markdown works."
          value={description}
          onInput={(value) => edit({ description: value })}
        />
        <div class="line wrap">
          <select name="repo" aria-label="Repository" onChange={(event) => edit({ repo: event.currentTarget.value })}>
            {Object.keys(host.value.config.repos).map((key) => (
              <option key={key} selected={key === repo}>
                {key}
              </option>
            ))}
          </select>
          <select
            aria-label="Priority"
            value={priority}
            onChange={(event) => edit({ priority: Number(event.currentTarget.value) })}
          >
            {PRIORITIES.map((name, value) => (
              <option key={name} value={value}>
                {name}
              </option>
            ))}
          </select>
          <select aria-label="Race" value={race} onChange={(event) => edit({ race: event.currentTarget.value })}>
            <option value="">One agent</option>
            {RACE_SIZES.map((size) => (
              <option key={size} value={`race:${size}`}>
                Race of {size}
              </option>
            ))}
          </select>
          <input
            value={labels}
            onInput={(event) => edit({ labels: event.currentTarget.value })}
            class="grow"
            aria-label="Labels"
            placeholder="Labels, such as agent:codex"
          />
        </div>
        <Problem text={error} />
        <div class="actions wrap">
          <label class="line grow">
            <input
              type="checkbox"
              class="switch"
              checked={isPlanFirst}
              onChange={() => edit({ isPlanFirst: !isPlanFirst })}
            />
            Show me a plan first
          </label>
          {value !== EMPTY && (
            <Button kind="quiet" onClick={clear}>
              Discard
            </Button>
          )}
          <Button kind="primary" busy={busy}>
            Create task <kbd>{MODIFIER} ↵</kbd>
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}
