import { useState } from "preact/hooks";
import { onDemand } from "./layout";

const Markdown = onDemand(async () => (await import("./markdown")).Markdown);

interface EditorProps {
  label: string;
  placeholder: string;
  value: string;
  onInput: (value: string) => void;
}

export function MarkdownEditor({ label, placeholder, value, onInput }: EditorProps) {
  const [isPreview, setPreview] = useState(false);
  return (
    <div class="editor">
      {isPreview && value ? (
        <Markdown text={value} />
      ) : (
        <textarea
          aria-label={label}
          placeholder={placeholder}
          value={value}
          onFocus={() => setPreview(false)}
          onInput={(event) => onInput(event.currentTarget.value)}
        />
      )}
      <button type="button" class="more" disabled={!value} onClick={() => setPreview(!isPreview)}>
        {isPreview && value ? "Edit" : "Preview"}
      </button>
    </div>
  );
}
