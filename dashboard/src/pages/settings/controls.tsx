// The input, or inputs, of each kind of setting.
import { X } from "lucide-preact";
import type { FormField } from "../../shapes";
import { Button } from "../../ui/controls";
import { isTable, type Row, type Typed } from "./values";

interface Props {
  id: string;
  field: FormField;
  typed: Typed;
  /** Whether the host has a value, which for a secret is all that it tells. */
  isSet: boolean;
  /** The host's refusal. Of a list or a table, it starts with the entry that is at fault. */
  error?: string;
  onType: (typed: Typed) => void;
}

type Input = { currentTarget: { value: string } };

const marked = ({ id }: Props, isFaulty: boolean) => ({
  "aria-invalid": isFaulty,
  "aria-describedby": isFaulty ? `${id}-error` : undefined,
});

/** The attributes that tie a field's input to its label and its error. */
const named = (props: Props) => ({ id: props.id, ...marked(props, !!props.error) });

/** The same for one entry of several. The label is the first's, and so is an error that names no entry. */
function namedEntry(props: Props, label: string, names: string[], at: number) {
  const faultyAt = names.findIndex((name) => props.error?.startsWith(`${name}:`));
  const isFaulty = !!props.error && at === Math.max(faultyAt, 0);
  return { ...(at ? { "aria-label": label } : { id: props.id }), ...marked(props, isFaulty) };
}

export function Control(props: Props) {
  const { field, onType } = props;
  const { kind } = field;
  if (isTable(field)) return <Table {...props} />;
  if (kind === "lines") return <List {...props} />;
  if (kind === "secret") return <Secret {...props} />;
  if (kind === "tls") return <Tls {...props} />;
  const text = String(props.typed);
  const onInput = (event: Input) => onType(event.currentTarget.value);
  if (kind === "switch") {
    const flip = () => onType(String(text !== "true"));
    return <input {...named(props)} type="checkbox" class="switch" checked={text === "true"} onChange={flip} />;
  }
  if (kind === "choice") {
    return (
      <select {...named(props)} value={text} onInput={onInput}>
        <Options field={field} />
      </select>
    );
  }
  const shared = { ...named(props), value: text, onInput, placeholder: String(field.default ?? "") };
  if (kind === "prose") return <textarea {...shared} rows={2} />;
  return <input {...shared} spellcheck={false} inputMode={kind === "number" ? "decimal" : "text"} autocomplete="off" />;
}

function Options({ field }: { field: FormField }) {
  return (
    <>
      {field.options.map((option) => (
        <option key={option} value={option}>
          {option || "inherit"}
        </option>
      ))}
    </>
  );
}

/** A box for each item, so that one may have several lines, and an empty one for the next. */
function List(props: Props) {
  const { field, onType } = props;
  const items = props.typed as string[];
  const names = items.map((_, at) => `Item ${at + 1}`);
  const set = (at: number, text: string) => onType([...items.slice(0, at), text, ...items.slice(at + 1)]);
  return (
    <>
      {[...items, ""].map((item, at) => (
        <div key={at} class="line entry">
          <textarea
            {...namedEntry(props, `${field.label} ${at + 1}`, names, at)}
            rows={item.split("\n").length}
            spellcheck={false}
            placeholder={at ? "Add another" : ""}
            value={item}
            onInput={(event) => set(at, event.currentTarget.value)}
          />
          {at < items.length && <Remove onClick={() => onType(items.filter((_, each) => each !== at))} />}
        </div>
      ))}
    </>
  );
}

function Table(props: Props) {
  const { field, onType } = props;
  const rows = props.typed as Row[];
  const names = rows.map(({ name }) => name.trim());
  const areSecret = field.kind === "secret-variables";
  return (
    <>
      {[...rows, { name: "", value: "" }].map((row: Row, at) => {
        const set = (part: Partial<Row>) => onType([...rows.slice(0, at), { ...row, ...part }, ...rows.slice(at + 1)]);
        const value = {
          "aria-label": `${field.label}, value ${at + 1}`,
          placeholder: row.isSaved ? "Saved" : "Value",
          spellcheck: false,
          value: row.value,
          onInput: (event: Input) => set({ value: event.currentTarget.value }),
        };
        return (
          <div key={at} class="line entry">
            <input
              {...namedEntry(props, `${field.label}, name ${at + 1}`, names, at)}
              placeholder="NAME"
              spellcheck={false}
              autocomplete="off"
              readOnly={row.isSaved}
              value={row.name}
              onInput={(event) => set({ name: event.currentTarget.value })}
            />
            {/* A password input would drop the line breaks of a key file. */}
            <textarea
              {...value}
              class={areSecret ? "masked" : ""}
              rows={areSecret ? 1 : row.value.split("\n").length}
            />
            {at < rows.length && <Remove onClick={() => onType(rows.filter((_, each) => each !== at))} />}
          </div>
        );
      })}
    </>
  );
}

function Secret(props: Props) {
  const { typed, isSet, onType } = props;
  const state = typed === null ? "Removed once you save" : "Saved; type to replace";
  return (
    <div class="line entry">
      <input
        {...named(props)}
        type="password"
        autocomplete="new-password"
        placeholder={isSet ? state : ""}
        value={String(typed ?? "")}
        onInput={(event) => onType(event.currentTarget.value)}
      />
      {isSet && typed !== null && <Remove onClick={() => onType(null)} />}
    </div>
  );
}

/** One of the options, or a certificate's two files, typed as two lines. */
function Tls(props: Props) {
  const { field, onType } = props;
  const text = String(props.typed);
  const [certificate = "", key] = text.split("\n");
  const file = (label: string, value: string, join: (typed: string) => string) => (
    <input
      aria-label={label}
      placeholder={label}
      required
      value={value}
      onInput={(event) => onType(join(event.currentTarget.value))}
    />
  );
  return (
    <>
      <select
        {...named(props)}
        value={key === undefined ? text : "\n"}
        onInput={(event) => onType(event.currentTarget.value)}
      >
        <Options field={field} />
        <option value={"\n"}>my own certificate</option>
      </select>
      {key !== undefined && file("Certificate file", certificate, (typed) => `${typed}\n${key}`)}
      {key !== undefined && file("Key file", key, (typed) => `${certificate}\n${typed}`)}
    </>
  );
}

const Remove = ({ onClick }: { onClick: () => void }) => (
  <Button kind="quiet" icon={X} label="Remove this" onClick={onClick} />
);
