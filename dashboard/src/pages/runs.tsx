import { SearchX } from "lucide-preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { get, path } from "../core/api";
import { sentence } from "../core/format";
import { useFetch } from "../core/hooks";
import { placeLeft, useKeptPlace } from "../core/kept-place";
import { runs } from "../core/live";
import { joinPages } from "../core/paging";
import { isReturning, navigate, query } from "../core/router";
import { hasOpenPull, isFinished } from "../core/runs";
import type { Run, RunPage } from "../shapes";
import { Await, Empty, Header, Tabs } from "../ui/layout";
import { RunRow } from "../ui/run-row";
import { attempt } from "../ui/toasts";

const FILTERS = ["all", "active", "review", "completed", "failed", "archived"];
const ROW_PX = 44; // as in the style sheet
const SPARE_ROWS = 10;
const AHEAD_ROWS = 60;

/** The last list that was scrolled past its first page, so that coming back from a run finds those rows at once. */
let longList: { address: string; page: RunPage } | undefined;

export function RunList() {
  const filter = query.value.get("filter") ?? "all";
  const words = query.value.get("q") ?? "";
  const search = (kind: string, text: string) => path`/runs?filter=${kind}&q=${text}`;
  const address = `/api/dashboard${search(filter, words)}`;
  // Rows follow the socket. Which rows belong changes only when a run starts, ends, is archived or is merged.
  const known = [...runs.value.values()];
  const kinds = [() => true, isFinished, hasOpenPull, (run: Run) => run.archivedAt];
  const version = kinds.map((isOfKind) => known.filter(isOfKind).length).join();
  const page = useFetch<RunPage>(address, version);
  const tabs = FILTERS.map((kind) => ({ name: sentence(kind), href: search(kind, words), isCurrent: kind === filter }));
  return (
    <>
      <Header title="Runs">
        <input
          type="search"
          aria-label="Search runs"
          placeholder="Search titles and descriptions"
          value={words}
          onInput={(event) => navigate(search(filter, event.currentTarget.value), { replace: true })}
        />
      </Header>
      <Tabs label="Filter" tabs={tabs} />
      <Await what={page}>
        {(newest) =>
          newest.runs.length ? (
            <Rows key={address} address={address} newest={newest} />
          ) : (
            <Empty icon={SearchX} title="No runs here">
              <p>{words ? "Try other words, or another filter." : "They appear as tasks and tickets are queued."}</p>
            </Empty>
          )
        }
      </Await>
    </>
  );
}

/** Draws only the rows in view, and fetches older ones ahead of the scroll. */
function Rows({ address, newest }: { address: string; newest: RunPage }) {
  const [longer, setLonger] = useState(isReturning && longList?.address === address ? longList.page : undefined);
  const scroller = useRef<HTMLDivElement>(null);
  const [topRow, setTopRow] = useState(Math.floor(placeLeft().scrollTop / ROW_PX));
  useKeptPlace(scroller);
  const asked = useRef<number | undefined>(undefined);
  const { runs: rows, next } = joinPages(newest, longer);
  const from = Math.max(0, topRow - SPARE_ROWS);
  const to = topRow + Math.ceil(innerHeight / ROW_PX) + SPARE_ROWS;

  useEffect(() => {
    if (!next || asked.current === next || to + AHEAD_ROWS < rows.length) return;
    asked.current = next;
    attempt(async () => {
      const older = await get<RunPage>(`${address}&before=${next}`).finally(() => (asked.current = undefined));
      longList = { address, page: { runs: [...rows, ...older.runs], next: older.next } };
      setLonger(longList.page);
    });
  }, [next, to]);

  const onScroll = () => setTopRow(Math.floor((scroller.current?.scrollTop ?? 0) / ROW_PX));
  return (
    <div class="scroller" ref={scroller} onScroll={onScroll}>
      <div class="window" style={{ height: `${rows.length * ROW_PX}px` }}>
        {rows.slice(from, to).map((run, at) => (
          <PlacedRow key={run.id} run={runs.value.get(run.id) ?? run} place={from + at} />
        ))}
      </div>
    </div>
  );
}

/** It has its own place, so it is neither rendered nor painted again when its neighbours come and go. */
function PlacedRow({ run, place }: { run: Run; place: number }) {
  const row = useMemo(() => <RunRow run={run} />, [run]);
  return <div style={{ top: `${place * ROW_PX}px` }}>{row}</div>;
}
