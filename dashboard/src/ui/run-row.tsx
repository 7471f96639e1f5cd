import { adviceAsText } from "../core/advice";
import { path } from "../core/api";
import { moment, money, sentence } from "../core/format";
import { gaveUp, isWorking, pullNumber, repoName } from "../core/runs";
import { markOf } from "../core/standing";
import type { Run } from "../shapes";
import { Badge } from "./layout";
import { isOutOfDate, Marks, OUT_OF_DATE } from "./standing";
import { StateBadge, StateIcon } from "./status";
import { Ago, Diffstat, Elapsed } from "./text";

const AWAITED = {
  fetch: "git",
  push: "git to take its push",
  registry: "a package registry",
  model: "the model",
  signing: "its signing key",
  "usage-limit": "its usage limit to reset",
  login: "a login",
  "no-credit": "credit",
  "daily-budget": "the day's budget",
};

function remarkOn(run: Run): string | undefined {
  if (run.status === "queued") return run.queueReason;
  const wait = run.wait;
  if (wait?.kind === "forge") return wait.reason;
  if (wait?.kind === "sub-tasks" && run.checklist) {
    return `${run.checklist.filter(({ state }) => state === "done").length} of ${run.checklist.length} sub-tasks done`;
  }
  if (wait && "until" in wait && wait.until) {
    const awaited = AWAITED[wait.kind === "outage" ? wait.dependency : wait.kind];
    return `Waits for ${awaited}; next try ${moment(wait.until)}`;
  }
  if (isWorking(run)) return sentence(run.status);
  return isOutOfDate(run) ? OUT_OF_DATE : (gaveUp(run) ?? run.error);
}

/** A completed run gets no green tick while something is wrong with its pull request. */
function RunIcon({ run: { status, prState, need } }: { run: Run }) {
  const isTroubled = status === "completed" && prState && need && need.tone !== "good";
  return isTroubled ? <StateIcon state={prState} tone={need.tone} /> : <StateIcon state={status} />;
}

export function RunRow({ run }: { run: Run }) {
  const remark = adviceAsText(remarkOn(run) ?? "");
  const cost = run.costTotals?.costUsd;
  const startedAt = run.attempts.at(-1)?.startedAt ?? run.createdAt;
  return (
    <a class="row" href={path`/runs/${run.id}`}>
      <RunIcon run={run} />
      <span class="identifier">{run.ticket.identifier}</span>
      <span class="title">{run.ticket.title}</span>
      <span class="remark" title={remark}>
        {remark}
      </span>
      {run.archivedAt && <Badge>Archived</Badge>}
      <Marks marks={[markOf(run)]} />
      <span class="spare">
        {run.prState && <StateBadge state={run.prState} text={`#${pullNumber(run)}`} />}
        {run.result?.diffstat && <Diffstat {...run.result.diffstat} />}
        <span class="repo">{repoName(run.ticket.repo)}</span>
        <span class="figure cost">{cost !== undefined && money(cost)}</span>
      </span>
      <span class="when">
        {isWorking(run) ? <Elapsed from={startedAt} /> : <Ago at={run.finishedAt ?? run.createdAt} />}
      </span>
    </a>
  );
}
