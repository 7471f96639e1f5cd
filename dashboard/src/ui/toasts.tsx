import { signal } from "@preact/signals";
import { CircleAlert, CircleCheck } from "lucide-preact";
import { messageOf } from "../core/api";
import { Sentence } from "./text";

const shown = signal<{ id: number; text: string; isError: boolean }[]>([]);
let count = 0;

export function toast(text: string, isError = false) {
  const id = count++;
  shown.value = [...shown.value.slice(-2), { id, text, isError }];
  const hide = () => {
    shown.value = shown.value.filter((each) => each.id !== id);
  };
  setTimeout(hide, isError ? 9000 : 3500);
}

/** For an action with no form of its own in which to show a failure. */
export async function attempt(action: () => unknown) {
  try {
    await action();
  } catch (error) {
    toast(messageOf(error), true);
  }
}

export function Toasts() {
  return (
    <div class="toasts" role="status">
      {shown.value.map(({ id, text, isError }) => (
        <div key={id} class="toast">
          {isError ? <CircleAlert class="bad" /> : <CircleCheck class="good" />}
          <Sentence text={text} />
        </div>
      ))}
    </div>
  );
}
