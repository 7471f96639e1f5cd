import { ChartColumn } from "lucide-preact";
import { compact, money } from "../core/format";
import { useFetch, useInterval } from "../core/hooks";
import { host } from "../core/live";
import { isAtLeast } from "../core/me";
import { query } from "../core/router";
import { repoName } from "../core/runs";
import {
  cost,
  countedIn,
  type Day,
  type Group,
  lastDays,
  NOT_ITEMISED,
  notItemisedIn,
  shares,
  tokens,
} from "../core/spending";
import type { BudgetStanding, Stats, UsageResponse } from "../shapes";
import { Await, Card, Empty, Header, Notice, Scroller, Tabs } from "../ui/layout";
import { OutcomeTable } from "./outcomes";

const RANGES = [7, 30, 90];
const COLOURS = 5;
const REFRESH_MS = 10_000;

const dayName = (date: string) => new Date(`${date}T12:00`).toLocaleDateString([], { month: "short", day: "numeric" });
const colourOf = (name: string, rank: number) =>
  name === NOT_ITEMISED ? "var(--edge)" : `var(--series-${Math.min(rank, COLOURS - 1)})`;
const byModel = (days: Day[]) => shares(days, (usage) => usage.models.map((row) => [row.model, row]));

export function Usage() {
  const range = RANGES.find((days) => `${days}` === query.value.get("days")) ?? 30;
  const usage = useFetch<UsageResponse>(`/api/usage?days=${range}`, host.value.config);
  const stats = useFetch<Stats>(`/api/v1/stats?days=${range}`);
  useInterval(() => [usage.reload(), stats.reload()], REFRESH_MS, range);
  const tabs = RANGES.map((days) => ({ name: `${days} days`, href: `/usage?days=${days}`, isCurrent: days === range }));
  return (
    <>
      <Header title="Usage">
        {isAtLeast("admin") && (
          <a class="button" href="/settings/budgets">
            Change the budgets
          </a>
        )}
      </Header>
      <Tabs label="Period" tabs={tabs} />
      <Scroller label="Usage">
        <div class="column stack">
          <Await what={usage}>{(data) => <Report {...data} days={lastDays(data, range)} />}</Await>
          {usage.data && <Await what={stats}>{(data) => <OutcomeTable {...data} />}</Await>}
        </div>
      </Scroller>
    </>
  );
}

function Report({ machines, budget, days }: UsageResponse & { days: Day[] }) {
  const models = byModel(days);
  const repos = shares(days, (usage) => usage.repos.map((row) => [repoName(row.repo) || "None", row]));
  const people = shares(days, (usage) => usage.people.map((row) => [row.person, row]));
  const isTeam = people.filter(([name]) => name !== NOT_ITEMISED).length > 1;
  return (
    <>
      {machines.map(({ id, name, error }) => error && <Notice key={id} tone="warn" text={`${name}: ${error}`} />)}
      <Figures budget={budget} days={days} />
      {models.length ? (
        <>
          <Chart days={days} models={models.map(([name]) => name)} cap={budget.dailyUsd} />
          <div class="side-by-side">
            <Ranking title="By model" groups={models} isColoured />
            <Ranking title="By repository" groups={repos} />
          </div>
          {isTeam && <Ranking title="By person" groups={people} />}
        </>
      ) : (
        <Empty icon={ChartColumn} title="Nothing spent in this period">
          <p>Each model call is metered as it passes through a worker.</p>
        </Empty>
      )}
    </>
  );
}

function Figures({ budget, days }: { budget: BudgetStanding; days: Day[] }) {
  const { spentTodayUsd: today, dailyUsd, ticketUsd } = budget;
  const rest = notItemisedIn(days);
  return (
    <div class="side-by-side figures">
      <div class="card padded">
        <h2>Today</h2>
        <strong>{money(today)}</strong>
        <p>{dailyUsd ? `of the daily budget of ${money(dailyUsd)}` : "with no daily budget"}</p>
        {dailyUsd > 0 && (
          <progress class={today >= dailyUsd ? "bad" : ""} aria-label="Spent today" value={today} max={dailyUsd} />
        )}
      </div>
      <div class="card padded">
        <h2>Last {days.length} days</h2>
        <strong>{money(countedIn(days))}</strong>
        <p>{compact(tokens(days.flatMap((day) => day.usage)))} tokens</p>
        {rest > 0 && (
          <p class="small">
            {money(rest)} is not itemised: work under way, and a cautious guess for models with no known price or calls
            that were cut off.
          </p>
        )}
      </div>
      <div class="card padded">
        <h2>Budget per ticket</h2>
        <strong>{ticketUsd ? money(ticketUsd) : "No cap"}</strong>
        <p>over every attempt and follow-up</p>
      </div>
    </div>
  );
}

function Chart({ days, models, cap }: { days: Day[]; models: string[]; cap: number }) {
  const most = Math.max(...days.map((day) => day.counted), 0.02);
  const unit = 2 * 10 ** Math.floor(Math.log10(most / 2));
  const top = Math.ceil(most / unit) * unit;
  const share = (amount: number) => `${(100 * amount) / top}%`;
  const rankOf = (name: string) => (name === NOT_ITEMISED ? models.length : models.indexOf(name));
  return (
    <Card title="Spend by day">
      <div class="chart">
        <div class="scale figure">
          {[top, top / 2, 0].map((amount) => (
            <span key={amount}>{money(amount)}</span>
          ))}
        </div>
        <div class="bars">
          {days.map((day) => {
            const label = `${dayName(day.date)}: ${money(day.counted)}`;
            const parts = byModel([day]).filter(([, rows]) => cost(rows) > 0);
            const whole = cost(parts.flatMap(([, rows]) => rows));
            return (
              <div key={day.date} role="img" aria-label={label} data-tip={label}>
                {parts
                  .sort(([a], [b]) => rankOf(a) - rankOf(b))
                  .map(([name, rows]) => (
                    <i
                      key={name}
                      style={{
                        height: share((day.counted * cost(rows)) / whole),
                        background: colourOf(name, rankOf(name)),
                      }}
                    />
                  ))}
              </div>
            );
          })}
          {cap > 0 && cap <= top && (
            <span class="cap" style={{ bottom: share(cap) }}>
              Daily budget
            </span>
          )}
        </div>
        <div class="dates">
          {[0, days.length >> 1, -1].map((at) => (
            <span key={at}>{dayName(days.at(at)?.date ?? "")}</span>
          ))}
        </div>
      </div>
    </Card>
  );
}

function Ranking({ title, groups, isColoured }: { title: string; groups: Group[]; isColoured?: boolean }) {
  return (
    <Card title={title}>
      {groups.map(([name, rows], rank) => (
        <div key={name} class="row">
          {isColoured && <span class="dot" style={{ color: colourOf(name, rank) }} />}
          <span class="grow clip">{name}</span>
          {name !== NOT_ITEMISED && <span class="muted figure">{compact(tokens(rows))} tokens</span>}
          <span class="figure cost">
            {money(rows.some((row) => row.costUsd !== undefined) ? cost(rows) : undefined)}
          </span>
        </div>
      ))}
    </Card>
  );
}
