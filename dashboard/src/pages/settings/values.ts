// Between a setting's value and the text in its field. Judging the value is left to the host.
import type { FormField } from "../../shapes";

export type Values = Record<string, unknown>;

export function textOf({ kind }: FormField, value: unknown): string {
  if (Array.isArray(value)) return value.join("\n");
  if (typeof value !== "object" || value === null) return String(value ?? "");
  const entries = Object.entries(value);
  return entries.map(([name, text]) => (kind === "tls" ? text : `${name}=${text}`)).join("\n");
}

/** As a patch, in which null puts a setting back to its default. */
export function patchOf({ kind }: FormField, text: string, before: unknown): unknown {
  const lines = text.split("\n").filter((line) => line.trim());
  if (kind === "tls" && text.includes("\n")) return { certFile: lines[0], keyFile: lines[1] ?? null };
  if (!lines.length) return null;
  if (kind === "switch") return text === "true";
  if (kind === "number") return Number.isFinite(Number(text)) ? Number(text) : text;
  if (kind === "lines") return lines;
  if (kind !== "variables") return text;
  const removed = Object.keys(before ?? {}).map((name) => [name, null]);
  return Object.fromEntries([
    ...removed,
    ...lines.map((line) => [line.split("=")[0]?.trim(), line.split("=").slice(1).join("=")]),
  ]);
}
