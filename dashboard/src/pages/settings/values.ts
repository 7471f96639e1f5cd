// Between a setting's value and what its field holds. Judging the value is left to the host.
import { hasLogin } from "../../core/drafts";
import type { FormField } from "../../shapes";

export type Values = Record<string, unknown>;

/** One entry of a table. `isSaved` marks a secret that the host has, whose value is left empty unless it is replaced. */
export interface Row {
  name: string;
  value: string;
  isSaved?: boolean;
}

/** A text, a list's items, or a table's rows. Null asks for a saved secret to be removed. */
export type Typed = string | string[] | Row[] | null;

/** What a field holds now, and the value that the person started from. */
export interface Edit {
  typed: Typed;
  seen: unknown;
}

export const isTable = ({ kind }: FormField) => kind === "variables" || kind === "secret-variables";
export const isSame = (one: unknown, other: unknown) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

export const holdsSecret = ({ kind }: FormField, { typed }: Edit) =>
  kind.startsWith("secret") || hasLogin(JSON.stringify(typed));

/** What a field holds before it is touched. That is never a secret's mask. */
export function typedOf({ kind }: FormField, value: unknown): Typed {
  const entries = Object.entries((value ?? {}) as Record<string, string>);
  if (kind === "secret") return "";
  if (kind === "lines") return (value ?? []) as string[];
  if (kind === "variables") return entries.map(([name, text]) => ({ name, value: text }));
  if (kind === "secret-variables") return entries.map(([name]) => ({ name, value: "", isSaved: true }));
  if (kind === "tls" && typeof value === "object") return entries.map(([, file]) => file).join("\n");
  return String(value ?? "");
}

/** As a patch, in which null puts a setting back to its default. Throws if a secret or a row is incomplete. */
export function patchOf(field: FormField, { typed, seen }: Edit): unknown {
  const { kind } = field;
  if (isTable(field)) return tablePatch(field, typed as Row[], (seen ?? {}) as Values);
  if (Array.isArray(typed)) {
    const items = (typed as string[]).filter((item) => item.trim());
    return items.length ? items : null;
  }
  if (typed === null) return null;
  if (kind === "secret" && !typed.trim()) throw new Error("is only spaces; copy it again");
  if (kind === "tls" && typed.includes("\n")) return { certFile: typed.split("\n")[0], keyFile: typed.split("\n")[1] };
  if (!typed.trim()) return null;
  if (kind === "switch") return typed === "true";
  return kind === "number" && Number.isFinite(Number(typed)) ? Number(typed) : typed;
}

/** The entries that were added, changed or removed, and no others. */
function tablePatch({ kind }: FormField, rows: Row[], seen: Values): Values {
  const filled = rows.filter(({ name, value }) => name.trim() || value);
  const names = filled.map(({ name }) => name.trim());
  if (names.includes("")) throw new Error("each value needs a name");
  if (new Set(names).size < names.length) throw new Error("a name is there twice");
  const patch: Values = Object.fromEntries(
    Object.keys(seen).flatMap((name) => (names.includes(name) ? [] : [[name, null]])),
  );
  for (const { name, value, isSaved } of filled) {
    if (isSaved && !value) continue;
    if (kind === "secret-variables" && !value.trim()) throw new Error("each name needs its secret beside it");
    if (value !== seen[name.trim()]) patch[name.trim()] = value;
  }
  return patch;
}

/** The part of a setting's value that a patch of it replaces. */
export function replacedBy(field: FormField, patch: unknown, value: unknown): unknown {
  if (!isTable(field)) return value ?? null;
  return Object.fromEntries(Object.keys(patch as Values).map((name) => [name, (value as Values)?.[name] ?? null]));
}

/** Whether the host already has what an edit asks for, as it does after a save whose answer was lost. */
export function isSaved(field: FormField, edit: Edit, value: unknown): boolean {
  if (isSame(value, edit.seen)) return false;
  try {
    const patch = patchOf(field, edit);
    return isSame(patch, replacedBy(field, patch, value));
  } catch {
    return false; // it is not finished
  }
}
