// Reading unified diffs.
import type { PullFile } from "../shapes";

export interface Row {
  kind: "hunk" | "added" | "removed" | "same";
  text: string;
  before?: number;
  after?: number;
}

export function rowsOf(patch: string): Row[] {
  let [before, after] = [0, 0];
  const lines = patch.split("\n").filter((line) => line && !line.startsWith("\\"));
  return lines.map((line) => {
    const [hunk, text] = [line.match(/^@@ -(\d+)\S* \+(\d+)/), line.slice(1)];
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      return { kind: "hunk", text: line };
    }
    if (line.startsWith("+")) return { kind: "added", text, after: after++ };
    if (line.startsWith("-")) return { kind: "removed", text, before: before++ };
    return { kind: "same", text, before: before++, after: after++ };
  });
}

export function countChanges(patch: string) {
  return { additions: patch.match(/^\+/gm)?.length ?? 0, deletions: patch.match(/^-/gm)?.length ?? 0 };
}

/** The output of `git diff`, in the shape that GitHub gives a pull request's files. */
export function filesOf(diff: string): PullFile[] {
  const parts = `\n${diff}`.split("\ndiff --git ").slice(1);
  return parts.map((part) => {
    const start = part.indexOf("\n@@ ");
    const [head, patch] = start < 0 ? [part, ""] : [part.slice(0, start), part.slice(start + 1)];
    const named = (pattern: RegExp) => head.match(pattern)?.[1];
    return {
      path: named(/^rename to (.+)/m) ?? named(/^\+\+\+ "?b\/(.+?)"?\t?$/m) ?? named(/ "?b\/(.+?)"?$/m) ?? "",
      previousPath: named(/^rename from (.+)/m),
      status: /^new file/m.test(head) ? "added" : /^deleted file/m.test(head) ? "removed" : "modified",
      patch,
      ...countChanges(patch),
    };
  });
}
