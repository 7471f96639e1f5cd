// What is typed into a dialog's plain fields, as a draft.
import { draft, hasLogin } from "../core/drafts";

type Field = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;
type Kept = Record<string, string | boolean>;

const FIELDS = "[name]:not([type='password'], [type='file'])";

const isTick = (field: Field): field is HTMLInputElement => ["checkbox", "radio"].includes(field.type);
const keyOf = (field: Field) => (isTick(field) ? `${field.name}=${field.value}` : field.name);

/** The draft of a form whose inputs have names, and hold their own values. No secret goes into it. */
export function keptFields(name: string) {
  const { value: kept, set, clear } = draft<Kept>(`dialog.${name}`, {});
  return {
    clear,
    keep(form: Element) {
      const fields = [...form.querySelectorAll<Field>(FIELDS)].filter((field) => !hasLogin(field.value));
      set(Object.fromEntries(fields.map((field) => [keyOf(field), isTick(field) ? field.checked : field.value])));
    },
    restore(form: Element) {
      for (const field of form.querySelectorAll<Field>(FIELDS)) {
        const typed = kept[keyOf(field)];
        if (typeof typed === "string") field.value = typed;
        else if (typed !== undefined && isTick(field)) field.checked = typed;
      }
    },
  };
}
