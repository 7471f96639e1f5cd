import { CircleDashed, Inbox, Plus } from "lucide-preact";
import type { ComponentChildren } from "preact";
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
        <RunGroup name="Needs you" runs={all.filter((run) => run.need)} rest="/runs" />
        <RunGroup name="Running" runs={calm.filter(isWorking)} />
        <RunGroup name="Queued" runs={queued.sort((a, b) => urgency(a) - urgency(b))} />
        <RunGroup name="Waiting" runs={calm.filter((run) => run.status === "waiting")} />
        <Group name="On hold" count={held.length}>
          {held.slice(0, SHOWN_ROWS).map((ticket) => (
            <HeldRow key={ticket.id} ticket={ticket} />
          ))}
        </Group>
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

function Group({ name, count, children }: { name: string; count: number; children: ComponentChildren }) {
  return count ? (
    <section aria-label={name}>
      <h2 class="group">
        {name} <span class="muted">{count.toLocaleString()}</span>
      </h2>
      {children}
    </section>
  ) : null;
}

function RunGroup({ name, runs, rest = "/runs?filter=active" }: { name: string; runs: Run[]; rest?: string }) {
  return (
    <Group name={name} count={runs.length}>
      {runs.slice(0, SHOWN_ROWS).map((run) => (
        <RunRow key={run.id} run={run} />
      ))}
      {runs.length > SHOWN_ROWS && (
        <a class="row muted" href={rest}>
          See {(runs.length - SHOWN_ROWS).toLocaleString()} more
        </a>
      )}
    </Group>
  );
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
