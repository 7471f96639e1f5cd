import { signal } from "@preact/signals";
import { type ComponentChildren, Fragment } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../core/hooks";
import { Button, Form, Problem } from "./controls";
import { keptFields } from "./kept-fields";

/** The one open dialog. */
export const dialog = signal<ComponentChildren>(null);

let shownCount = 0;
let opener: Element | null = null;

/** Takes the place of any that is open. The key keeps that one's fields and failure from carrying over. */
export function showDialog(content: ComponentChildren) {
  if (!dialog.value) opener = document.activeElement;
  dialog.value = <Fragment key={shownCount++}>{content}</Fragment>;
}

export function closeDialog() {
  document.querySelector("dialog")?.close();
  if (dialog.value && opener instanceof HTMLElement) opener.focus({ preventScroll: true });
  dialog.value = null;
}

interface DialogProps {
  label: string;
  kind?: string;
  /** It shows something that cannot be had again, so a stray click outside does not close it. */
  staysOpen?: boolean;
  children: ComponentChildren;
}

export function Dialog({ label, kind, staysOpen, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => element.current?.showModal(), []);
  // A press, unlike a click, is never the end of a drag that selected text inside.
  const onMouseDown = ({ target, detail }: MouseEvent) => {
    if (target === element.current && detail === 1 && !staysOpen) closeDialog();
  };
  // A file chooser that is closed sends the same event as Esc.
  const onCancel = ({ target }: Event) => target === element.current && closeDialog();
  return (
    <dialog ref={element} class={kind} aria-label={label} onCancel={onCancel} onMouseDown={onMouseDown}>
      <div class="sheet">{children}</div>
    </dialog>
  );
}

interface AskProps {
  title: string;
  verb: string;
  isDangerous?: boolean;
  /** The name of a draft for its named fields, which then outlast a closed dialog and a reload. */
  keptAs?: string;
  /** A later step may still fail, and clears the draft itself once it has not. */
  hasNextStep?: boolean;
  onConfirm: (values: FormData) => unknown;
  children?: ComponentChildren;
}

/** A question, with or without fields. It stays open to show a failure. */
export function Ask({ title, verb, isDangerous, keptAs, hasNextStep, onConfirm, children }: AskProps) {
  const { busy, error, run } = useAction();
  const kept = keptAs ? keptFields(keptAs) : undefined;
  useLayoutEffect(() => kept?.restore(document.querySelector("dialog form") as Element), []);
  const submit = async (values: FormData) => {
    const asked = dialog.value;
    if (!(await run(() => onConfirm(values)))) return;
    if (!hasNextStep) kept?.clear();
    if (dialog.value === asked) closeDialog();
  };
  return (
    <Dialog label={title}>
      <Form class="stack" onSubmit={submit} onInput={(event) => kept?.keep(event.currentTarget)}>
        <h2>{title}</h2>
        {children}
        <Problem text={error} />
        <div class="actions ending">
          <Button onClick={closeDialog}>Go back</Button>
          <Button kind={isDangerous ? "danger" : "primary"} busy={busy}>
            {verb}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}

export function Tell({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <Dialog label={title} staysOpen>
      <div class="stack">
        <h2>{title}</h2>
        {children}
        <div class="actions ending">
          <Button onClick={closeDialog}>Done</Button>
        </div>
      </div>
    </Dialog>
  );
}
