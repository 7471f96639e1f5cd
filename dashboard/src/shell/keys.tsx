import { navigate } from "../core/router";
import { closeDialog, dialog, showDialog, Tell } from "../ui/dialog";
import { showNewTask } from "./new-task";
import { showPalette } from "./palette";
import { MODIFIER, places } from "./places";

const shortcuts = () =>
  [
    ["Search and commands", `${MODIFIER} K`],
    ["New task", "C"],
    ["Next or previous row", "J K"],
    ["Next or previous line of a diff", "↓ ↑"],
    ["Switch tab", "1 … 6"],
    ["Back to the list", "Esc"],
    ["Leave the terminal", "Ctrl ]"],
    ["Send a form", `${MODIFIER} Enter`],
    ...places().map(({ name, key }) => [`Go to ${name}`, `G ${key.toUpperCase()}`]),
  ] as const;

const all = (selector: string) => [...document.querySelectorAll<HTMLElement>(selector)];

const SINGLE_KEYS: Record<string, () => void> = {
  c: showNewTask,
  "/": showPalette,
  "?": showShortcuts,
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  Escape: () => all(".header > a")[0]?.click(),
};

let previous = "";

export function onKey(event: KeyboardEvent) {
  const action = actionOf(event);
  previous = action || isTyping(event) ? "" : event.key;
  if (!action) return;
  event.preventDefault();
  action();
}

function actionOf(event: KeyboardEvent): (() => void) | undefined {
  const { key, metaKey, ctrlKey, altKey } = event;
  if (key === "k" && (metaKey || ctrlKey)) return togglePalette;
  if (metaKey || ctrlKey || altKey || dialog.value || isTyping(event)) return undefined;
  const place = previous === "g" && places().find((each) => each.key === key);
  if (place) return () => navigate(place.href);
  return /^[1-9]$/.test(key) ? () => all(".tabs nav a")[Number(key) - 1]?.click() : SINGLE_KEYS[key];
}

/** Another dialog stays, since it may show a token for the only time. */
function togglePalette() {
  if (!dialog.value) showPalette();
  else if (all("dialog.palette").length) closeDialog();
}

const isTyping = ({ target }: Event) => target instanceof Element && target.matches("input, textarea, select");

/** With no row in focus, it starts at the first that is in view. */
function moveFocus(by: number) {
  const rows = all("main a.row");
  const at = rows.indexOf(document.activeElement as HTMLElement);
  const top = rows[0]?.closest(".scroller")?.getBoundingClientRect().top ?? 0;
  const next = at < 0 ? rows.find((row) => row.getBoundingClientRect().top >= top) : rows[at + by];
  next?.focus();
}

export function showShortcuts() {
  showDialog(
    <Tell title="Keyboard shortcuts">
      <dl class="shortcuts">
        {shortcuts().map(([name, keys]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{keys.split(" ").map((key) => (key === "…" ? key : <kbd key={key}>{key}</kbd>))}</dd>
          </div>
        ))}
      </dl>
    </Tell>,
  );
}
