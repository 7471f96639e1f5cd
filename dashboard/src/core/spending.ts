// The usage page's sums. Every figure is what counted against the budgets, so that all of them agree.
import type { UsageDay, UsageResponse } from "../shapes";

/** The name of what counted beyond the priced calls. It stands beside the models, repositories and people. */
export const NOT_ITEMISED = "Not itemised";
const HALF_A_CENT = 0.005;
const DAY_MS = 86_400_000;

export type Spend = Omit<UsageDay, "date" | "models" | "repos" | "people">;
export type Group = [name: string, rows: Spend[]];

export const cost = (rows: Spend[]) => rows.reduce((sum, row) => sum + (row.costUsd ?? 0), 0);
export const tokens = (rows: Spend[]) =>
  rows.reduce((sum, row) => sum + row.inputTokens + row.outputTokens + row.cacheReadTokens + row.cacheWriteTokens, 0);

/** One day of a period, over all machines. */
export interface Day {
  date: string;
  counted: number;
  /** What each machine itemised. */
  usage: UsageDay[];
}

/** The last `count` days. They end on the host's today, since its days are the ones that spending is booked under. */
export function lastDays({ machines, budget, countedUsd }: UsageResponse, count: number): Day[] {
  const itemised = Map.groupBy(
    machines.flatMap((machine) => machine.days),
    (day) => day.date,
  );
  return Array.from({ length: count }, (_, at) => {
    const date = new Date(Date.parse(budget.today) - (count - 1 - at) * DAY_MS).toISOString().slice(0, 10);
    const usage = itemised.get(date) ?? [];
    const counted = date === budget.today ? budget.spentTodayUsd : (countedUsd[date] ?? cost(usage));
    return { date, counted, usage };
  });
}

export const countedIn = (days: Day[]) => days.reduce((sum, day) => sum + day.counted, 0);

/** What counted beyond the priced calls. It is negative if the days itemise work that counted on the day before. */
export function notItemisedIn(days: Day[]): number {
  const rest = countedIn(days) - cost(days.flatMap((day) => day.usage));
  return Math.abs(rest) < HALF_A_CENT ? 0 : rest;
}

/** The days' spending by name, dearest first. The groups' costs add up to what the days counted. */
export function shares(days: Day[], named: (usage: UsageDay) => [name: string, row: Spend][]): Group[] {
  const rows = days.flatMap((day) => day.usage).flatMap(named);
  const groups = [...Map.groupBy(rows, ([name]) => name)].map(
    ([name, each]): Group => [name, each.map(([, row]) => row)],
  );
  groups.sort((a, b) => cost(b[1]) - cost(a[1]));
  const costUsd = notItemisedIn(days);
  const rest = { costUsd, inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
  return costUsd ? [...groups, [NOT_ITEMISED, [rest]]] : groups;
}
