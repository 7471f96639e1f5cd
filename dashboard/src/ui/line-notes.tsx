// Comments on lines of a diff, gathered and then sent as one message.
import { X } from "lucide-preact";
import { message } from "../core/drafts";
import { plural } from "../core/format";
import { useAction } from "../core/hooks";
import type { PullFile } from "../shapes";
import { Button, Problem } from "./controls";
import { Card } from "./layout";
import { type Row, rowsOf } from "./patches";

interface Note {
  path: string;
  /** Its number, such as "12", or "12 (removed)". */
  line: string;
  code: string;
  text: string;
}

/** The unsent comments on one change. */
export const notesOn = (subject: string) => message<Note[]>(`lines.${subject}`, []);

export const lineOf = ({ after, before }: Row) => (after ? `${after}` : `${before} (removed)`);

/** After a push another line may have the same number, so its text counts too. */
const isOn = (note: Note, path: string, row: Row) =>
  note.path === path && note.line === lineOf(row) && note.code === row.text;

export function addNote(subject: string, path: string, row: Row) {
  const { value, set } = notesOn(subject);
  if (!value.some((note) => isOn(note, path, row))) {
    set([...value, { path, line: lineOf(row), code: row.text, text: "" }]);
  }
}

/** As a ref it is called once, when a box appears. */
const focusIfEmpty = (box: HTMLTextAreaElement | null) => (box?.value ? undefined : box?.focus());

/** The box of the comment on this line, if it has one. */
export function NoteBox({ subject, path, row }: { subject: string; path: string; row: Row }) {
  const note = notesOn(subject).value.find((each) => isOn(each, path, row));
  return note ? <NoteEditor subject={subject} note={note} /> : null;
}

/** The comments whose lines the change no longer has. They are still sent, so they must stay in sight. */
export function LostNotes({ subject, files }: { subject: string; files: PullFile[] }) {
  const hasLine = (note: Note) =>
    files.some(({ path, patch = "" }) => path === note.path && rowsOf(patch).some((row) => isOn(note, path, row)));
  const lost = notesOn(subject).value.filter((note) => !hasLine(note));
  if (!lost.length) return null;
  return (
    <Card title="Your comments on lines that have changed">
      {lost.map((note) => (
        <div key={`${note.path} ${note.line} ${note.code}`} class="lost-note">
          <p class="muted">
            {note.path}, line {note.line}: <code>{note.code}</code>
          </p>
          <NoteEditor subject={subject} note={note} />
        </div>
      ))}
    </Card>
  );
}

function NoteEditor({ subject, note }: { subject: string; note: Note }) {
  const { value, set } = notesOn(subject);
  const edit = (text: string) => set(value.map((each) => (each === note ? { ...note, text } : each)));
  return (
    <p class="line line-note">
      <textarea
        class="grow"
        rows={2}
        aria-label={`Comment on line ${note.line}`}
        ref={focusIfEmpty}
        value={note.text}
        onInput={(event) => edit(event.currentTarget.value)}
      />
      <Button
        kind="quiet"
        icon={X}
        label="Drop this comment"
        onClick={() => set(value.filter((each) => each !== note))}
      />
    </p>
  );
}

/** Each comment quotes its line, since the numbers may have moved by the time that it is read. */
function asMarkdown(notes: Note[]): string {
  const parts = notes.map(({ path, line, code, text }) => `${path}, line ${line}:\n\n    ${code.trim()}\n\n${text}`);
  return parts.join("\n\n---\n\n");
}

interface SendProps {
  subject: string;
  /** What they are sent as, by the words on its button. */
  ways: Record<string, (text: string, idempotencyKey: string) => Promise<unknown>>;
}

export function SendNotes({ subject, ways }: SendProps) {
  const { value, send, clear } = notesOn(subject);
  const { error, run } = useAction();
  const written = value.filter((note) => note.text.trim());
  if (!written.length) return null;
  return (
    <div class="actions wrap unsaved">
      <div class="grow muted">
        {error ? <Problem text={error} /> : `${plural(written.length, "comment")}, not sent`}
      </div>
      <Button onClick={clear}>Discard</Button>
      {Object.entries(ways).map(([name, deliver], at) => (
        <Button
          key={name}
          kind={at ? undefined : "primary"}
          onClick={() => run(() => send((key) => deliver(asMarkdown(written), key), `${at}`))}
        >
          {name}
        </Button>
      ))}
    </div>
  );
}
