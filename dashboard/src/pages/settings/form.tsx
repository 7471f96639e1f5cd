import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../core/api";
import { draft } from "../../core/drafts";
import { useAction } from "../../core/hooks";
import { host } from "../../core/live";
import { saveSettings } from "../../core/settings";
import type { FormField } from "../../shapes";
import { Button, Form, Problem } from "../../ui/controls";
import { Card, Notice } from "../../ui/layout";
import { Sentence } from "../../ui/text";
import { toast } from "../../ui/toasts";
import { Control } from "./controls";
import {
  type Edit,
  holdsSecret,
  isSame,
  isSaved,
  patchOf,
  replacedBy,
  type Typed,
  typedOf,
  type Values,
} from "./values";

type Edits = Record<string, Edit>;

interface Props {
  title: string;
  /** The place of its fields in config.json. */
  at: string[];
  fields: FormField[];
  aside?: ComponentChildren;
}

const valuesAt = (at: string[]) =>
  at.reduce((parent, key) => (parent[key] ?? {}) as Values, host.value.config as unknown as Values);

/** Sends only what was edited, with what that was before, so it undoes nothing that changed elsewhere meanwhile. */
export function SettingsCard({ title, at, fields, aside }: Props) {
  const values = valuesAt(at);
  const [edits, setEdits] = useEdits(at, fields);
  const latestEdits = useRef(edits);
  latestEdits.current = edits;
  const { busy, error, run, forget } = useAction();
  const edited = fields.flatMap((field) => (edits[field.key] ? [{ field, edit: edits[field.key] as Edit }] : []));
  const pathOf = ({ key }: FormField) => [...at, key].join(".");
  const faulty = fields.find((field) => [":", "."].some((next) => error?.startsWith(pathOf(field) + next)));
  useEffect(() => {
    const control = faulty && document.getElementById(pathOf(faulty))?.closest(".control");
    const input = control?.querySelector<HTMLElement>('[aria-invalid="true"]');
    input?.scrollIntoView({ block: "center" }); // it may be far from Save, or under its bar
    input?.focus();
  }, [error]);
  useLayoutEffect(() => {
    const unsaved = edited.filter(({ field, edit }) => !isSaved(field, edit, values[field.key]));
    if (unsaved.length < edited.length)
      setEdits(Object.fromEntries(unsaved.map(({ field, edit }) => [field.key, edit])));
  }, [host.value.config]);

  const save = async () => {
    const patch: Values = {};
    const seen: Values = {};
    for (const { field, edit } of edited) {
      try {
        patch[field.key] = patchOf(field, edit);
      } catch (problem) {
        throw new Error(`${pathOf(field)}: ${messageOf(problem)}`);
      }
      const replaced = replacedBy(field, patch[field.key], edit.seen);
      if (!isSame(replaced, {})) seen[field.key] = replaced;
    }
    const placed = (inner: object) => at.reduceRight((part, key) => ({ [key]: part }), inner);
    const { applied } = await saveSettings(placed(patch), isSame(seen, {}) ? undefined : placed(seen));
    // What was typed while the answer was on its way now starts from what was saved.
    const later = Object.entries(latestEdits.current).filter(([key, edit]) => !isSame(edit, edits[key]));
    setEdits(Object.fromEntries(later.map(([key, { typed }]) => [key, { typed, seen: valuesAt(at)[key] }])));
    toast(applied === "restart" ? "Saved. It applies when the host is restarted." : "Saved");
  };
  const change = (field: FormField, edit?: Edit) => {
    const { [field.key]: _, ...others } = edits;
    const isNews = edit && !isSame(edit.typed, typedOf(field, edit.seen));
    setEdits(isNews ? { ...others, [field.key]: edit } : others);
    forget();
  };
  const discard = () => {
    setEdits({});
    forget();
  };
  return (
    <Form label={title} onSubmit={() => edited.length && run(save)}>
      <Card title={title} aside={aside}>
        {fields.map((field) => (
          <Field
            key={field.key}
            id={pathOf(field)}
            field={field}
            value={values[field.key]}
            edit={edits[field.key]}
            error={field === faulty ? forField(error?.slice(pathOf(field).length + 1)) : undefined}
            onEdit={(edit) => change(field, edit)}
          />
        ))}
        {edited.length > 0 && (
          <div class="actions unsaved">
            <div class="grow muted">
              {faulty ? `Not saved: see ${faulty.label}` : error ? <Problem text={error} /> : "Not saved yet"}
            </div>
            <Button onClick={discard}>Discard</Button>
            <Button kind="primary" busy={busy}>
              Save
            </Button>
          </div>
        )}
      </Card>
    </Form>
  );
}

/** The rest of the host's refusal, after the setting's name. It counts a list's items from 0, and a person from 1. */
const forField = (rest = "") => rest.trim().replace(/^(\d+):/, (_, at) => `Item ${Number(at) + 1}:`);

/** A card's edits. Those that hold a secret are only in this page's memory, and the others are a draft. */
function useEdits(at: string[], fields: FormField[]): [Edits, (edits: Edits) => void] {
  const kept = draft<Edits>(`settings.${JSON.stringify(at)}`, {});
  const [secrets, setSecrets] = useState<Edits>({});
  const set = (edits: Edits) => {
    const among = (areSecret: boolean) =>
      Object.entries(edits).filter(([key, edit]) =>
        fields.some((field) => field.key === key && holdsSecret(field, edit) === areSecret),
      );
    setSecrets(Object.fromEntries(among(true)));
    if (among(false).length) kept.set(Object.fromEntries(among(false)));
    else kept.clear();
  };
  return [{ ...kept.value, ...secrets }, set];
}

interface FieldProps {
  id: string;
  field: FormField;
  /** The setting as the host has it now. */
  value: unknown;
  edit?: Edit;
  error?: string;
  onEdit: (edit?: Edit) => void;
}

function Field({ id, field, value, edit, error, onEdit }: FieldProps) {
  const seen = edit ? (edit.seen ?? null) : (value ?? null);
  const typed = edit ? edit.typed : typedOf(field, value);
  const onType = (next: Typed) => onEdit({ typed: next, seen });
  return (
    <div class={`field is-${field.kind}`}>
      <div>
        <label for={id}>{field.label}</label>
        <p class="muted small">
          <Sentence text={field.help} />
        </p>
      </div>
      <div class="control">
        <Control id={id} field={field} typed={typed} isSet={!!value} error={error} onType={onType} />
        <Problem id={`${id}-error`} text={error} />
      </div>
      {edit && <Conflict field={field} value={value} edit={edit} onEdit={onEdit} />}
    </div>
  );
}

/** Shown when what an edit would replace has changed since the person began it. */
function Conflict({ field, value, edit, onEdit }: Pick<FieldProps, "field" | "value" | "onEdit"> & { edit: Edit }) {
  let patch: unknown;
  try {
    patch = patchOf(field, edit);
  } catch {
    return null; // it is not finished, which Save will say
  }
  const theirs = replacedBy(field, patch, value);
  if (isSame(theirs, replacedBy(field, patch, edit.seen))) return null;
  // Of a table, only the entries that this edit touches take on their new values.
  const seen = theirs === value || theirs === null ? theirs : { ...(edit.seen as Values), ...(theirs as Values) };
  return (
    <Notice tone="warn" text={`This was changed elsewhere, to \`${JSON.stringify(theirs)}\`.`}>
      <Button onClick={() => onEdit()}>Use that</Button>
      <Button onClick={() => onEdit({ typed: edit.typed, seen })}>Keep mine</Button>
    </Notice>
  );
}
