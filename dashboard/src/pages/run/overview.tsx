import type { Run } from "../../shapes";
import { Badge, Card, Scroller } from "../../ui/layout";
import { Markdown } from "../../ui/markdown";
import { Facts } from "./facts";
import { LeftOut, StrayFiles } from "./findings";
import { SubTasks } from "./sub-tasks";

export function Overview({ run }: { run: Run }) {
  const { lastWords, plan, question, result, ticket } = run;
  return (
    <Scroller label="Overview" kind="pane stack">
      {question && (
        <Card title="The agent's question">
          <Markdown text={question.text} />
        </Card>
      )}
      {lastWords && (
        <Card title="The agent's last words">
          <Markdown text={lastWords} />
        </Card>
      )}
      <StrayFiles run={run} />
      <LeftOut run={run} />
      {result?.summary && (
        <Card title="The agent's summary">
          <Markdown text={result.summary} />
        </Card>
      )}
      <SubTasks run={run} />
      {plan && (
        <Card title="Plan" aside={plan.approvedAt && <Badge tone="good">Approved</Badge>}>
          <Markdown text={plan.text} />
        </Card>
      )}
      <Card title="Ticket">
        <Markdown text={ticket.description || "*It has no description.*"} />
      </Card>
      <div class="card instead-of-aside">
        <Facts run={run} />
      </div>
    </Scroller>
  );
}
