import { Brain, X } from "lucide-preact";
import { path, post } from "../../core/api";
import { plural } from "../../core/format";
import { useFetch } from "../../core/hooks";
import type { MemoriesResponse, RepoMemory } from "../../shapes";
import { Button } from "../../ui/controls";
import { Ask, showDialog } from "../../ui/dialog";
import { Await, Card, Empty } from "../../ui/layout";
import { Ago, Sentence } from "../../ui/text";

export function Memories() {
  const memories = useFetch<MemoriesResponse>("/api/memories");
  const show = ({ repos }: MemoriesResponse) =>
    Object.keys(repos).length ? (
      Object.entries(repos).map(([remote, facts]) => (
        <Facts key={remote} remote={remote} facts={facts} reload={memories.reload} />
      ))
    ) : (
      <div class="card">
        <Empty icon={Brain} title="Nothing remembered yet">
          <p>What a run learns about a repository is kept here, and given to the next one.</p>
        </Empty>
      </div>
    );
  return <Await what={memories}>{show}</Await>;
}

function Facts({ remote, facts, reload }: { remote: string; facts: RepoMemory[]; reload: () => unknown }) {
  const drop = (action: string, body?: object) => post(path`/api/memories/${remote}/${action}`, body).then(reload);
  const confirmClear = () =>
    showDialog(
      <Ask
        title={`Forget everything about ${remote}?`}
        verb="Forget all"
        isDangerous
        onConfirm={() => drop("clear")}
      />,
    );
  return (
    <Card title={remote} aside={<Button onClick={confirmClear}>Forget all</Button>}>
      {facts.map(({ id, text, hits, ident, updatedAt }) => (
        <div key={id} class="item">
          <div class="grow">
            <Sentence text={text} />
            <p class="muted small">
              Noted by {plural(hits, "run")}, last {ident && `for ${ident}`} <Ago at={updatedAt} />
            </p>
          </div>
          <Button kind="quiet" icon={X} label="Forget this" onClick={() => drop("forget", { id })} />
        </div>
      ))}
    </Card>
  );
}
