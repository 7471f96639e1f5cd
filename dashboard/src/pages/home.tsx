import { CircleDashed, Inbox, Plus } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { path, post } from "../core/api";
import { host, runs } from "../core/live";
import { isFinished, isWorking, latestRuns } from "../core/runs";
import type { Run, Ticket } from "../shapes";
import { showNewTask } from "../shell/new-task";
import { Advice } from "../ui/advice";
import { Button } from "../ui/controls";
import { Empty, Header, Scroller } from "../ui/layout";
import { RunRow } from "../ui/run-row";
import { External } from "../ui/text";
import { FirstLaunch, isNewUser } from "./first-launch";

const SHOWN_ROWS = 25;
const MORE_ROWS = 100;
const RECENT_ROWS = 10;

const urgency = (run: Run) => run.ticket.priority || 5;

export function Home() {
  const all = latestRuns(runs.value.values());
  const calm = all.filter((run) => !run.need);
  const queued = calm.filter((run) => run.status === "queued").reverse();
  const held = host.value.tickets.filter((ticket) => ticket.holdReason);
  const isNew = isNewUser();
  return (
    <>
      <Header title="Home">
        <Button needs="member" kind="primary" icon={Plus} onClick={showNewTask}>
          New task
        </Button>
      </Header>
      <Scroller label="Work">
        {isNew && <FirstLaunch />}
        <RunGroup name="Needs you" runs={all.filter((run) => run.need)} />
        <RunGroup name="Running" runs={calm.filter(isWorking)} />
        <RunGroup name="Queued" runs={queued.sort((a, b) => urgency(a) - urgency(b))} />
        <RunGroup name="Waiting" runs={calm.filter((run) => run.status === "waiting")} />
        <Group name="On hold" items={held} row={(ticket) => <HeldRow key={ticket.id} ticket={ticket} />} />
        {!isNew && !held.length && calm.length === all.length && calm.every(isFinished) && (
          <Empty icon={Inbox} title="Nothing needs you">
            <p>
              Press <kbd>C</kbd> for a new task, or put the label <code>{host.value.config.trigger.label}</code> on a
              ticket.
            </p>
          </Empty>
        )}
        <RunGroup name="Recently finished" runs={calm.filter(isFinished).slice(0, RECENT_ROWS)} />
      </Scroller>
    </>
  );
}

/** The rest of a long group unfolds in place, since no other page lists just these. */
function Group<T>({ name, items, row }: { name: string; items: T[]; row: (item: T) => ComponentChildren }) {
  const [shown, setShown] = useState(SHOWN_ROWS);
  const more = Math.min(items.length - shown, MORE_ROWS);
  return items.length ? (
    <section aria-label={name}>
      <h2 class="group">
        {name} <span class="muted">{items.length.toLocaleString()}</span>
      </h2>
      {items.slice(0, shown).map(row)}
      {more > 0 && (
        <div class="row">
          <Button kind="quiet" onClick={() => setShown(shown + MORE_ROWS)}>
            Show {more} more
          </Button>
        </div>
      )}
    </section>
  ) : null;
}

function RunGroup({ name, runs }: { name: string; runs: Run[] }) {
  return <Group name={name} items={runs} row={(run) => <RunRow key={run.id} run={run} />} />;
}

function HeldRow({ ticket }: { ticket: Ticket }) {
  return (
    <div class="row">
      <CircleDashed class="muted" />
      <span class="identifier">{ticket.identifier}</span>
      <span class="title">
        <External href={ticket.url}>{ticket.title}</External>
      </span>
      <span class="remark" title={ticket.holdReason}>
        <Advice text={ticket.holdReason ?? ""} />
      </span>
      {ticket.repo && (
        <Button needs="member" onClick={() => post(path`/api/tickets/${ticket.id}/run`)}>
          Run anyway
        </Button>
      )}
    </div>
  );
}
