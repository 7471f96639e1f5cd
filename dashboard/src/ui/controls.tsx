import { Copy, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isAtLeast, type Role } from "../core/me";
import { Sentence } from "./text";
import { attempt, toast } from "./toasts";

interface ButtonProps {
  children?: ComponentChildren;
  icon?: LucideIcon;
  /** The name of a button that shows only its icon. */
  label?: string;
  kind?: "primary" | "danger" | "quiet";
  disabled?: boolean;
  busy?: boolean;
  /** The least role that is shown it. */
  needs?: Role;
  /** Without one, it submits its form. It is busy until the promise ends, and a failure becomes a toast. */
  onClick?: () => unknown;
}

export function Button({ children, icon: Icon, label, kind, disabled, busy, needs = "viewer", onClick }: ButtonProps) {
  const [isRunning, setRunning] = useState(false);
  const click = async (event: MouseEvent) => {
    // The second click of a double one would land on whatever the first has put in this place.
    if (event.detail > 1) return event.preventDefault();
    if (!onClick || isRunning) return;
    setRunning(true);
    await attempt(onClick);
    setRunning(false);
  };
  if (!isAtLeast(needs)) return null;
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={`button ${kind ?? ""} ${children ? "" : "square"}`}
      aria-label={label}
      title={label}
      aria-busy={busy || isRunning}
      disabled={disabled}
      onClick={click}
      onKeyDown={(event) => event.repeat && event.key === "Enter" && event.preventDefault()} // a held key is one press
    >
      {Icon && <Icon />}
      {children}
    </button>
  );
}

interface FormProps {
  class?: string;
  label?: string;
  onSubmit: (values: FormData) => unknown;
  onInput?: (event: { currentTarget: HTMLFormElement }) => void;
  children: ComponentChildren;
}

/** Ctrl-Enter or ⌘-Enter submits it from any field. */
export function Form({ label, onSubmit, ...rest }: FormProps) {
  return (
    <form
      {...rest}
      aria-label={label}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(new FormData(event.currentTarget));
      }}
      onKeyDown={(event) => {
        if (event.key !== "Enter" || !(event.metaKey || event.ctrlKey)) return;
        event.preventDefault();
        if (!event.repeat) event.currentTarget.requestSubmit();
      }}
    />
  );
}

/** Why something failed. It scrolls into view, or else the button that was pressed would look dead. */
export function Problem({ text, id }: { text?: string; id?: string }) {
  const element = useRef<HTMLParagraphElement>(null);
  useLayoutEffect(() => void element.current?.scrollIntoView({ block: "nearest" }), [text]);
  return text ? (
    <p ref={element} class="problem" role="alert" id={id}>
      <Sentence text={text} />
    </p>
  ) : null;
}

export function Copyable({ text }: { text: string }) {
  return (
    <div class="copyable">
      <code>{text}</code>
      <Button
        icon={Copy}
        label="Copy"
        onClick={() => navigator.clipboard.writeText(text).then(() => toast("Copied"))}
      />
    </div>
  );
}
