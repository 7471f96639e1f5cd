// One repository's train: what is ready, in order, what is held, and the merging of what a person accepts.
import "./train.css";
import { RefreshCw, TrainFront } from "lucide-preact";
import { path, post } from "../../core/api";
import { draft } from "../../core/drafts";
import { plural } from "../../core/format";
import { useFetch, useInterval } from "../../core/hooks";
import { runs } from "../../core/live";
import { isAtLeast } from "../../core/me";
import type { TrainChange, TrainCi, TrainList, TrainPage } from "../../shapes";
import { Button } from "../../ui/controls";
import { Await, Card, Empty, Header, Notice, Scroller, Tabs } from "../../ui/layout";
import { Ago } from "../../ui/text";
import { LinkAdvice } from "../pulls/detail";
import { Change } from "./change";
import { askToMerge, Commands, isActive, OutOfOrder, Progress } from "./merging";

const BUSY_MS = 1500;
const IDLE_MS = 15_000;
const CI_MS = 60_000;

export function Trains({ repo }: { repo?: string }) {
  const list = useFetch<TrainList>("/api/trains");
  useInterval(list.reload, IDLE_MS);
  return (
    <>
      <Header title="Train" />
      <Await what={list}>
        {({ trains }) => {
          const current = repo || trains[0]?.repo;
          if (!current) {
            return (
              <Empty icon={TrainFront} title="No repository is set up">
                <p>Each repository in the settings gets a train: an order in which its changes all merge.</p>
              </Empty>
            );
          }
          const tabs = trains.map((train) => ({
            name: train.repo,
            href: path`/train/${train.repo}`,
            isCurrent: train.repo === current,
            count: train.ready,
          }));
          return (
            <>
              <Tabs label="Repository" tabs={tabs} />
              <Train key={current} repo={current} onChange={list.reload} />
            </>
          );
        }}
      </Await>
    </>
  );
}

function Train({ repo, onChange }: { repo: string; onChange: () => Promise<void> }) {
  const ended = [...runs.value.values()].filter((run) => run.ticket.repo === repo && run.finishedAt);
  const page = useFetch<TrainPage>(path`/api/trains/${repo}/page`, ended.map((run) => run.prState).join());
  const isBusy = !page.data?.isCurrent || isActive(page.data.merging);
  const reload = () => Promise.all([page.reload(), onChange()]);
  useInterval(reload, isBusy && !page.data?.problem ? BUSY_MS : IDLE_MS);
  return <Await what={page}>{(train) => <Loaded train={train} reload={reload} />}</Await>;
}

/** The ticked changes, in order. A tick is for one commit, and a stacked change's counts only with its parent's. */
function acceptedOf(ready: TrainChange[], ticked: Set<string>): TrainChange[] {
  const accepted: TrainChange[] = [];
  for (const change of ready) {
    if (ticked.has(change.head) && hasParentIn(accepted, change)) accepted.push(change);
  }
  return accepted;
}

const hasParentIn = (changes: TrainChange[], { stackedOn }: TrainChange) =>
  !stackedOn || changes.some(({ run }) => run === stackedOn);

function Loaded({ train, reload }: { train: TrainPage; reload: () => Promise<unknown> }) {
  const { repo, ready, held, merging, missingLink } = train;
  const ticks = draft<string[]>(`train.${repo}`, []); // a person leaves this page to read each change
  const heads = [...ready, ...held].map(({ head }) => head);
  const ci = useFetch<TrainCi>(path`/api/trains/${repo}/ci`, heads.join());
  useInterval(ci.reload, train.hasForge && CI_MS);
  const accepted = acceptedOf(ready, new Set(ticks.value));
  const mayTick = isAtLeast("member") && !missingLink && !isActive(merging);
  const tick = (changes: TrainChange[]) =>
    changes.length ? ticks.set(changes.map(({ head }) => head)) : ticks.clear();
  const toggle = (change: TrainChange) =>
    tick(accepted.includes(change) ? accepted.filter((each) => each !== change) : [...accepted, change]);
  const merge = () =>
    askToMerge(train, accepted, ci.data, async () => {
      tick([]);
      await reload();
    });
  const isOutdated = merging?.status === "by-hand" && train.isCurrent && merging.base !== train.base;
  // A change that waits for another repository takes a tick of its own.
  const inOrder = acceptedOf(ready, new Set(ready.filter((each) => !each.comesAfter.length).map(({ head }) => head)));
  const isAll = accepted.length > 0 && inOrder.every((change) => accepted.includes(change));
  const tickAll = (
    <Button disabled={!isAll && !inOrder.length} onClick={() => tick(isAll ? [] : inOrder)}>
      Tick {isAll ? "none" : "all"}
    </Button>
  );
  return (
    <>
      <Scroller label={`The train of ${repo}`}>
        <div class="column stack train">
          {merging && !isOutdated && <Progress merging={merging} reload={reload} />}
          {!isActive(merging) && <Standing train={train} reload={reload} />}
          {missingLink && isAtLeast("member") && ready.length > 0 && <LinkAdvice {...missingLink} />}
          {ready.length > 0 && (
            <Card title={`Ready, in this order (${ready.length})`} aside={mayTick && tickAll}>
              <ol>
                {ready.map((change, at) => (
                  <Change key={change.run} train={train} change={change} ci={ci.data} place={at + 1}>
                    {mayTick && (
                      <input
                        type="checkbox"
                        aria-label={`Accept ${change.identifier}`}
                        checked={accepted.includes(change)}
                        disabled={!hasParentIn(accepted, change)}
                        onChange={() => toggle(change)}
                      />
                    )}
                  </Change>
                ))}
              </ol>
            </Card>
          )}
          {held.length > 0 && (
            <Card title={`Held (${held.length})`}>
              <ul>
                {held.map((change) => (
                  <Change key={change.run} train={train} change={change} ci={ci.data} />
                ))}
              </ul>
            </Card>
          )}
          {train.commands && <OutOfOrder changes={ready} />}
          {train.commands && (
            <Card title="Merge all of it by hand">
              <Commands text={train.commands} />
            </Card>
          )}
          {train.isCurrent && !heads.length && (
            <Empty icon={TrainFront} title="Nothing waits to be merged">
              <p>Each verified change comes here, in an order in which they all merge.</p>
            </Empty>
          )}
        </div>
      </Scroller>
      {mayTick && ready.length > 0 && (
        <div class="train-bar line">
          <span class="grow" role="status">
            {accepted.length} of {plural(ready.length, "change")} accepted
          </span>
          <Button kind="primary" disabled={!accepted.length} onClick={merge}>
            {train.hasForge ? "Prove and merge" : "Prove these"}
          </Button>
        </div>
      )}
    </>
  );
}

/** What the train is proven for, or why it is not. */
function Standing({ train, reload }: { train: TrainPage; reload: () => Promise<unknown> }) {
  const { base, provenAt, problem, note, ready } = train;
  const refresh = async () => {
    await post(path`/api/trains/${train.repo}/refresh`);
    await reload();
  };
  const proveNow = (
    <Button icon={RefreshCw} needs="member" onClick={refresh}>
      Prove now
    </Button>
  );
  if (!train.isCurrent) {
    const stale = base ? "Something has moved since this was proven." : "This train is not proven yet.";
    return (
      <Notice tone={problem ? "bad" : "warn"} text={problem ?? `${stale} brevi proves it once a worker is idle.`}>
        {proveNow}
      </Notice>
    );
  }
  if (!(base && provenAt && ready.length)) return null;
  if (note) return <Notice tone="warn" text={note} />;
  return (
    <p class="muted">
      Proven together on <code>{base.slice(0, 12)}</code>, <Ago at={provenAt} />.
    </p>
  );
}
