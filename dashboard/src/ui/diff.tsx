import { signal } from "@preact/signals";
import { ChevronRight } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { Fragment } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { plural, sentence } from "../core/format";
import type { PullFile } from "../shapes";
import { Badge } from "./layout";
import { addNote, LostNotes, lineOf, NoteBox } from "./line-notes";
import { type Row, rowsOf } from "./patches";
import { Diffstat } from "./text";

const MORE_ROWS = 1000;
const OPEN_CHANGES = 1500;
const SIGNS = { added: "+", removed: "−", same: "", hunk: "" };

const colours = signal<typeof import("./colours")>();

function Code({ text, language }: { text: string; language: string }) {
  const [element, painter] = [useRef<HTMLElement>(null), colours.value];
  useLayoutEffect(() => {
    element.current?.replaceChildren(text);
    if (element.current) painter?.colour(element.current, text, language);
  }, [text, painter]);
  return <code ref={element} />;
}

/** The arrow keys go from one line's comment button to the next. */
function moveAmongLines(event: KeyboardEvent) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const current = event.target as HTMLElement;
  const buttons = [...(current.closest(".patch")?.querySelectorAll<HTMLElement>(":scope > div > button") ?? [])];
  buttons[buttons.indexOf(current) + step]?.focus();
}

interface PatchProps {
  patch: string;
  path: string;
  /** How many rows to draw before more are asked for. */
  rows?: number;
  /** Leaves out all but this many last rows. */
  last?: number;
  /** With one, its lines can be commented on. It names the change that the comments are kept for. */
  subject?: string;
}

export function Patch({ patch, path, rows: firstRows = 400, last = 0, subject }: PatchProps) {
  const rows = useMemo(() => rowsOf(patch).slice(-last), [patch]);
  const [shown, setShown] = useState(firstRows);
  // Tab stops once in a file, or else Send would be hundreds of presses away.
  const [focused, setFocused] = useState(0);
  const isLine = (row?: Row) => !!row && row.kind !== "hunk";
  const tabStop = isLine(rows[focused])
    ? focused
    : rows.findIndex(({ kind }) => kind === "added" || kind === "removed");
  useEffect(() => {
    import("./colours").then((module) => {
      colours.value = module;
    }, console.warn);
  }, []);
  return (
    <div class="patch">
      {rows.slice(0, shown).map((row, at) => (
        <Fragment key={at}>
          <div class={row.kind}>
            <i>{row.before}</i>
            <i>{row.after}</i>
            {subject && row.kind !== "hunk" ? (
              <button
                type="button"
                aria-label={`Comment on ${path}, line ${lineOf(row)}`}
                tabIndex={at === tabStop ? 0 : -1}
                onFocus={() => setFocused(at)}
                onKeyDown={moveAmongLines}
                onClick={() => addNote(subject, path, row)}
              >
                {SIGNS[row.kind]}
              </button>
            ) : (
              <b>{SIGNS[row.kind]}</b>
            )}
            {row.kind === "hunk" ? (
              <code>{row.text}</code>
            ) : (
              <Code text={row.text} language={path.split(".").at(-1) ?? ""} />
            )}
          </div>
          {subject && <NoteBox subject={subject} path={path} row={row} />}
        </Fragment>
      ))}
      {rows.length > shown && (
        <button type="button" class="more" onClick={() => setShown(shown + MORE_ROWS)}>
          Show {plural(Math.min(rows.length - shown, MORE_ROWS), "more line")}
        </button>
      )}
    </div>
  );
}

interface FileProps {
  file: PullFile;
  startsOpen: boolean;
  subject?: string;
  children: ComponentChildren;
}

function File({ file, startsOpen, subject, children }: FileProps) {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details class="card file" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight class="twist" />
        <span class="mono grow">{file.previousPath ? `${file.previousPath} → ${file.path}` : file.path}</span>
        {file.status !== "modified" && <Badge>{sentence(file.status)}</Badge>}
        <Diffstat {...file} />
      </summary>
      {isOpen && file.patch && <Patch patch={file.patch} path={file.path} subject={subject} />}
      {isOpen && !file.patch && <p class="muted padded">No lines to show: it is binary, too large or only moved.</p>}
      {isOpen && children}
    </details>
  );
}

interface FilesProps {
  files: PullFile[];
  subject?: string;
  below?: (file: PullFile) => ComponentChildren;
}

/** Files start open until they add up to more than can be drawn at once. */
export function Files({ files, subject, below }: FilesProps) {
  const total = { additions: 0, deletions: 0 };
  const cards = files.map((file) => {
    const startsOpen = total.additions + total.deletions < OPEN_CHANGES;
    total.additions += file.additions;
    total.deletions += file.deletions;
    return (
      <File key={file.path} file={file} startsOpen={startsOpen} subject={subject}>
        {below?.(file)}
      </File>
    );
  });
  return (
    <div class="stack">
      <p class="muted">
        {plural(files.length, "file")} changed <Diffstat {...total} />
      </p>
      {subject && <LostNotes subject={subject} files={files} />}
      {cards}
    </div>
  );
}
