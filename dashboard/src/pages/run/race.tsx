import { path } from "../../core/api";
import { sentence } from "../../core/format";
import type { RaceCandidate, Run } from "../../shapes";
import { Badge, Card } from "../../ui/layout";
import { StateBadge } from "../../ui/status";
import { Diffstat } from "../../ui/text";

const COLOURS = 5;

export function CandidateMark({ number }: { number: number }) {
  const name = `Candidate ${number}`;
  return (
    <span
      class="candidate"
      role="img"
      aria-label={name}
      title={name}
      style={{ "--mark": `var(--series-${(number - 1) % COLOURS})` }}
    >
      {number}
    </span>
  );
}

/** Each candidate that left a change leads to its diff. */
export function Race({ run, shown }: { run: Run; shown?: RaceCandidate }) {
  if (!run.race) return null;
  const addressOf = ({ won, diff, number }: RaceCandidate) =>
    won || diff ? path`/runs/${run.id}/changes` + (won ? "" : `?candidate=${number}`) : undefined;
  return (
    <Card title="Race" aside={<span class="muted small">The smallest verified change wins</span>}>
      {run.race.map((each) => (
        <a key={each.number} class="row" href={addressOf(each)} aria-current={shown ? each === shown : each.won}>
          <CandidateMark number={each.number} />
          <span class="title">{sentence(each.agent)}</span>
          <span class="remark" title={each.error}>
            {each.error?.replaceAll("`", "")}
          </span>
          {each.won && <Badge tone="busy">Winner</Badge>}
          <StateBadge state={each.status} />
          <span class="spare size">{each.diffstat && <Diffstat {...each.diffstat} />}</span>
        </a>
      ))}
    </Card>
  );
}
