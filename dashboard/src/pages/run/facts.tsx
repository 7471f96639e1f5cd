import type { ComponentChildren } from "preact";
import { path } from "../../core/api";
import { compact, money } from "../../core/format";
import { host, runs } from "../../core/live";
import { pullNumber, repoName } from "../../core/runs";
import type { CostTotals, Run } from "../../shapes";
import { PRIORITIES } from "../../shell/new-task";
import { Badge } from "../../ui/layout";
import { StateIcon } from "../../ui/status";
import { Ago, Elapsed, External } from "../../ui/text";
import { Autopilot } from "./autopilot";
import { RefusedHosts } from "./notices";
import { ticketSpendOf } from "./spend";

function Fact({ name, children }: { name: string; children: ComponentChildren }) {
  return children ? (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  ) : null;
}

export function Facts({ run }: { run: Run }) {
  const { ticket, result } = run;
  const [attempt, winner] = [run.attempts.at(-1), run.race?.find((each) => each.won)];
  return (
    <>
      <section class="facts">
        <h2 class="caption">Details</h2>
        <dl>
          <Fact name="Ticket">
            <External href={ticket.url}>{ticket.identifier}</External>
          </Fact>
          <Fact name="Part of">
            {ticket.partOf && (
              <a class="link" href={path`/runs/${ticket.partOf.runId}`}>
                {ticket.partOf.identifier}
              </a>
            )}
          </Fact>
          <Fact name="Repository">{repoName(ticket.repo)}</Fact>
          <Fact name="Branch">{result?.commit && result.branch && <span class="mono">{result.branch}</span>}</Fact>
          <Stack run={run} />
          <Fact name="Pull request">
            {run.prState && (
              <>
                <StateIcon state={run.prState} />
                <External href={run.prUrl}>#{pullNumber(run)}</External>
              </>
            )}
          </Fact>
          <Fact name="Priority">{ticket.priority > 0 && PRIORITIES[ticket.priority]}</Fact>
          <Fact name="Labels">
            {ticket.labels.length > 0 && ticket.labels.map((label) => <Badge key={label}>{label}</Badge>)}
          </Fact>
          <Fact name="Race">
            {winner && (
              <a class="link" href={path`/runs/${run.id}/changes`}>
                Candidate {winner.number} of {run.race?.length} won
              </a>
            )}
          </Fact>
          <Fact name="Worker">{host.value.workers.find((worker) => worker.id === run.sandbox.workerId)?.name}</Fact>
          <Fact name="Created">
            <Ago at={run.createdAt} />
          </Fact>
          <Fact name="Attempt">
            {run.attempts.length > 1 && `${attempt?.number}${attempt?.kind ? ", a follow-up" : ""}`}
          </Fact>
          <Fact name="Duration">
            {attempt && <Elapsed from={attempt.startedAt} to={attempt.finishedAt ?? run.finishedAt} />}
          </Fact>
        </dl>
      </section>
      <Autopilot run={run} />
      {run.costTotals && <Costs run={run} totals={run.costTotals} />}
      <RefusedHosts run={run} />
    </>
  );
}

/** The run's neighbours in a stack: the one below it, and those above it that have not ended. */
function Stack({ run }: { run: Run }) {
  const above = [...runs.value.values()].filter(
    (other) => other.stackedOn === run.id && other.prState !== "merged" && other.prState !== "closed",
  );
  return (
    <>
      <Fact name="Stacked on">
        {run.stackedOn && (
          <a class="link" href={path`/runs/${run.stackedOn}`}>
            {run.stacking?.parent?.identifier}
          </a>
        )}
      </Fact>
      <Fact name="Built on by">
        {above.length > 0 &&
          above.map((other) => (
            <a key={other.id} class="link" href={path`/runs/${other.id}`}>
              {other.ticket.identifier}
            </a>
          ))}
      </Fact>
    </>
  );
}

function Costs({ run, totals }: { run: Run; totals: CostTotals }) {
  const spent = ticketSpendOf(run);
  const cap = host.value.config.budget.ticketUsd;
  return (
    <section class="facts">
      <h2 class="caption">{totals.estimated ? "Cost, estimated" : "Cost"}</h2>
      <p>
        <strong class="total figure">{money(totals.costUsd)}</strong>
      </p>
      {cap > 0 && spent !== undefined && (
        <>
          <p class="muted small">
            The ticket has used {money(spent)} of {money(cap)}
          </p>
          <progress aria-label="Share of the ticket's budget" value={spent} max={cap} />
        </>
      )}
      {totals.byModel?.map(({ model, costUsd, inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens }) => (
        <div key={model}>
          <p class="line">
            <span class="grow clip">{model}</span>
            <span class="figure">{money(costUsd)}</span>
          </p>
          <p class="muted small">
            {compact(inputTokens)} in · {compact(outputTokens)} out · {compact(cacheReadTokens + cacheWriteTokens)}{" "}
            cached
          </p>
        </div>
      ))}
    </section>
  );
}
