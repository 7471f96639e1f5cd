import { useState } from "preact/hooks";
import { path } from "../../core/api";
import { moment, sentence } from "../../core/format";
import { useFetch } from "../../core/hooks";
import type { AuditEntry, AuditPage } from "../../shapes";
import { Button } from "../../ui/controls";
import { Await, Badge, Card } from "../../ui/layout";
import { Sentence } from "../../ui/text";

export function Audit() {
  const [word, setWord] = useState("");
  const search = (
    <input
      type="search"
      aria-label="Search the audit"
      placeholder="A name, a run or an action"
      onInput={(event) => setWord(event.currentTarget.value)}
    />
  );
  return (
    <Card title="Who did what" aside={search}>
      <Entries key={word} word={word} />
    </Card>
  );
}

/** One page of entries, which shows the next below itself when asked. */
function Entries({ word, before }: { word: string; before?: number }) {
  const page = useFetch<AuditPage>(path`/api/audit?q=${word}&before=${before ?? ""}`);
  const [showsOlder, setShowsOlder] = useState(false);
  const show = ({ entries, next }: AuditPage) => (
    <>
      {!entries.length && <p class="muted padded">{word ? "No entry mentions that." : "Nothing yet."}</p>}
      {entries.map((entry) => (
        <Entry key={entry.position} entry={entry} />
      ))}
      {next && showsOlder && <Entries word={word} before={next} />}
      {next && !showsOlder && (
        <div class="item">
          <Button onClick={() => setShowsOlder(true)}>Show older</Button>
        </div>
      )}
    </>
  );
  return <Await what={page}>{show}</Await>;
}

function Entry({ entry }: { entry: AuditEntry }) {
  const { at, by, action, subject, detail, refusal } = entry;
  return (
    <div class="item audit-entry">
      <div class="grow">
        <div class="line wrap">
          <h3>{by.name}</h3>
          <span>{sentence(action)}</span>
          {refusal && <Badge tone="warn">Refused</Badge>}
        </div>
        <p class="muted">{[subject, detail].filter(Boolean).join(" ")}</p>
        {refusal && (
          <p class="muted">
            <Sentence text={refusal} />
          </p>
        )}
      </div>
      <time class="muted" dateTime={at}>
        {moment(at)}
      </time>
    </div>
  );
}
