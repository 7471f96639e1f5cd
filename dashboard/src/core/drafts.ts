// What a person has typed and not yet sent. It outlives a change of page, a closed dialog, a failed send and a reload.
import { type Signal, signal } from "@preact/signals";
import { me } from "./me";

const PREFIX = "brevi.draft.";
const drafts = new Map<string, Signal<unknown>>();

export interface Draft<T> {
  value: T;
  set: (value: T) => void;
  clear: () => void;
}

/** Whether the text has a login inside a URL, which makes it a secret. */
export const hasLogin = (text: string) => /\/\/[^/\s"]*@/.test(text);

function parsed(stored: string | null): unknown {
  try {
    return JSON.parse(stored ?? "null");
  } catch {
    return null; // a damaged draft must not keep its page from opening
  }
}

/** The draft of that name, which is `empty` until something is typed. Never give it a secret: it goes to disk. */
export function draft<T>(name: string, empty: T): Draft<T> {
  const key = `${PREFIX}${me.value.person?.id ?? "operator"}.${name}`;
  const held = drafts.get(key) ?? signal(parsed(localStorage.getItem(key)));
  drafts.set(key, held);
  const keep = (value: T | null) => {
    held.value = value;
    try {
      if (value === null) localStorage.removeItem(key);
      else localStorage.setItem(key, JSON.stringify(value));
    } catch (error) {
      console.warn("The browser's storage is full, so this draft lasts only until a reload.", error);
    }
  };
  return { value: (held.value as T) ?? empty, set: keep, clear: () => keep(null) };
}

interface Unsent<T> {
  content: T;
  /** It stays the same until the content is edited, so the host knows a second send for a repeat. */
  idempotencyKey: string;
}

/** A draft of something that must arrive once. `send` forgets it only if it went through, and was not edited since. */
export function message<T>(name: string, empty: T) {
  const read = () => draft<Unsent<T>>(name, { content: empty, idempotencyKey: "" });
  const { value, set, clear } = read();
  return {
    value: value.content,
    set: (content: T) => (content === "" ? clear() : set({ content, idempotencyKey: crypto.randomUUID() })),
    clear,
    /** `what` tells apart the things that one text can be sent as, such as a comment and a review. */
    async send<Answer>(deliver: (key: string) => Promise<Answer>, what = ""): Promise<Answer> {
      const answer = await deliver(`${value.idempotencyKey || crypto.randomUUID()}${what}`);
      if (read().value.idempotencyKey === value.idempotencyKey) clear();
      return answer;
    },
  };
}

const storedKeys = () => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));

export const hasDrafts = () => storedKeys().length > 0;

export function forgetDrafts() {
  for (const key of storedKeys()) localStorage.removeItem(key);
}

// Another tab has edited or sent it.
addEventListener("storage", ({ key, newValue }) => {
  const held = drafts.get(key ?? "");
  if (held) held.value = parsed(newValue);
});
