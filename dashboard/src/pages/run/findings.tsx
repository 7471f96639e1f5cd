// The tests and files that a proof points out. Their names are the repository's, and are only ever shown as text.
import { ChevronRight } from "lucide-preact";
import { useState } from "preact/hooks";
import { plainText } from "../../core/terminal-text";
import type { FileNote, Finding, Run } from "../../shapes";
import { Badge } from "../../ui/layout";

const SHOWN_AT_FIRST = 10;

export const isSerious = (finding: Finding) => finding.level === "bad" || finding.level === "warn";

interface NamesProps {
  title: string;
  names?: string[];
  /** How many there are in all, when `names` are only the first. */
  count?: number;
  level: Finding["level"];
  startsOpen?: boolean;
}

export function Names({ title, names, count, level, startsOpen = level === "bad" || level === "warn" }: NamesProps) {
  const [isWhole, setWhole] = useState(false);
  const total = count ?? names?.length;
  if (!names || !total) return null;
  const shown = isWhole ? names : names.slice(0, SHOWN_AT_FIRST);
  return (
    <details class="card file" open={startsOpen}>
      <summary>
        <ChevronRight class="twist" />
        <h2 class="grow">{title}</h2>
        {level === "bad" && <Badge tone="bad">Problem</Badge>}
        {level === "warn" && <Badge tone="warn">Worth a look</Badge>}
      </summary>
      <ul class="names mono">
        {shown.map((name) => (
          <li key={name}>{plainText(name)}</li>
        ))}
        {total > shown.length && (
          <li class="line muted">
            and {(total - shown.length).toLocaleString()} more
            {names.length > shown.length && (
              <button type="button" class="link" onClick={() => setWhole(true)}>
                Show {names.length - shown.length}
              </button>
            )}
          </li>
        )}
      </ul>
    </details>
  );
}

const withReasons = (notes?: FileNote[]) => notes?.map(({ path, reason }) => `${path}: ${reason}`);

export function StrayFiles({ run }: { run: Run }) {
  return (
    <Names title="These files may not belong in the change" names={withReasons(run.result?.strayFiles)} level="warn" />
  );
}

export function LeftOut({ run }: { run: Run }) {
  const title = "The agent made these files, but they are not delivered";
  return <Names title={title} names={withReasons(run.result?.leftOut)} level="warn" />;
}
