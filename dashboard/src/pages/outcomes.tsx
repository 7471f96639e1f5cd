// What became of the pull requests.
import { duration, money } from "../core/format";
import { repoName } from "../core/runs";
import type { Outcomes, Stats } from "../shapes";
import { Card, Scroller } from "../ui/layout";

const percent = (rate: number) => `${Math.round(rate * 100)}%`;

const COLUMNS: [name: string, key: Exclude<keyof Outcomes, "name">, show: (value: number) => string, hint: string][] = [
  ["Opened", "pull_requests", (count) => count.toLocaleString(), "Pull requests opened in this period"],
  ["Merge rate", "merge_rate", percent, "Merged, of those merged or closed"],
  ["Green at once", "first_pass_green_rate", percent, "Passed the first verification, and CI on the first delivery"],
  ["Edited", "edited_rate", percent, "Of the merged ones, those that someone else pushed to"],
  ["Time to merge", "median_seconds_to_merge", (seconds) => duration(seconds * 1000), "The median"],
  ["Cost per merge", "cost_per_merged_usd", money, "The mean, with every attempt and follow-up"],
];

export function OutcomeTable({ total, repos, models }: Stats) {
  if (!total.pull_requests) return null;
  return (
    <Card title="Outcomes of pull requests">
      <Scroller label="Outcomes">
        <table class="outcomes figure">
          <thead>
            <tr>
              <td />
              {COLUMNS.map(([name, , , hint]) => (
                <th key={name} scope="col" title={hint}>
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            <Row name="All" row={total} />
          </tbody>
          <Group name="By repository" rows={repos} />
          <Group name="By model" rows={models} />
        </table>
      </Scroller>
    </Card>
  );
}

function Group({ name, rows }: { name: string; rows: Outcomes[] }) {
  return (
    <tbody>
      <tr>
        <th scope="rowgroup" colSpan={COLUMNS.length + 1}>
          {name}
        </th>
      </tr>
      {rows.map((row) => (
        <Row key={row.name} name={repoName(row.name ?? "No model")} row={row} />
      ))}
    </tbody>
  );
}

function Row({ name, row }: { name?: string; row: Outcomes }) {
  return (
    <tr>
      <th scope="row">{name}</th>
      {COLUMNS.map(([, key, show]) => (
        <td key={key}>{row[key] === null ? "–" : show(row[key])}</td>
      ))}
    </tr>
  );
}
