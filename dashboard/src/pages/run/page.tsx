import { GitPullRequest } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import { path } from "../../core/api";
import { useFetch } from "../../core/hooks";
import { host, remember, runs } from "../../core/live";
import { isAtLeast } from "../../core/me";
import { navigate } from "../../core/router";
import { approvalOf, hasOpenPull, isFinished, pullNumber, verdictOf } from "../../core/runs";
import { marksOf, UNPROVEN } from "../../core/standing";
import type { ArtifactRef, Outline, Run } from "../../shapes";
import { Button } from "../../ui/controls";
import { useKeptFocus } from "../../ui/kept-focus";
import { Await, Badge, Header, onDemand, Scroller, Tabs } from "../../ui/layout";
import { isOutOfDate, Marks, OUT_OF_DATE } from "../../ui/standing";
import { StateBadge } from "../../ui/status";
import { actionsFor } from "./actions";
import { Activity } from "./activity";
import { Artifacts } from "./artifacts";
import { Changes, DIFF } from "./changes";
import { Facts } from "./facts";
import { type Log, useLog } from "./log";
import { Notices } from "./notices";
import { Overview } from "./overview";
import { ProofView } from "./proof";
import { useTicketSpend } from "./spend";
import { Steer } from "./steer";
import { Timeline } from "./timeline";

const Terminal = onDemand(async () => (await import("./terminal")).Terminal);

/** A run opens on what a person has to approve, answer or read. */
function firstTab(run: Run): string {
  if (run.awaiting === "plan" || run.checklist || run.question || run.lastWords) return "overview";
  return approvalOf(run) ? "proof" : "activity";
}

/** `name` is whatever the API takes for a run: its id, the start of that, or its ticket's identifier. */
export function RunPage({ name, tab }: { name: string; tab?: string }) {
  const run = runs.value.get(name);
  return run ? <RunView run={run} tab={tab ?? firstTab(run)} /> : <Find name={name} tab={tab} />;
}

function Find({ name, tab }: { name: string; tab?: string }) {
  const found = useFetch<Run>(path`/api/runs/${name}`);
  useEffect(() => {
    if (!found.data) return;
    remember([found.data]);
    if (found.data.id !== name) navigate(path`/runs/${found.data.id}` + (tab ? `/${tab}` : ""), { replace: true });
  }, [found.data]);
  return (
    <>
      <Header title={name} up={["Runs", "/runs"]} />
      <Await what={found}>{() => null}</Await>
    </>
  );
}

function RunView({ run, tab }: { run: Run; tab: string }) {
  const log = useLog(run);
  useTicketSpend(run);
  useKeptFocus();
  const outline = useFetch<Outline>(path`/api/dashboard/runs/${run.id}/outline`, log.landmarks).data;
  const artifacts = Object.values(outline?.artifacts ?? {});
  const isUnproven = isFinished(run) && run.prTroubles?.includes("unproven");
  const verdict = isUnproven ? UNPROVEN : verdictOf(run);
  const showsTerminal = tab === "terminal" && isAtLeast("member");
  const hasShownTerminal = useRef(false);
  hasShownTerminal.current ||= showsTerminal;
  const counts = {
    Activity: 0,
    Overview: 0,
    Changes: run.result?.diffstat?.files,
    Proof: run.proof?.checks.length,
    Artifacts: artifacts.filter(({ name }) => name !== DIFF).length,
    ...(isAtLeast("member") && { Terminal: 0 }),
  };
  const tabs = Object.entries(counts).map(([name, count]) => {
    const id = name.toLowerCase();
    return { name, count, href: path`/runs/${run.id}/${id}`, isCurrent: id === tab };
  });
  const jump = (line: number) => {
    navigate(path`/runs/${run.id}/activity`);
    log.jumpTo(line);
  };
  return (
    <>
      <Header title={run.ticket.identifier} up={["Runs", "/runs"]}>
        <Actions run={run} />
      </Header>
      <div class="split">
        <div class="body">
          <div class="summary stack">
            <div class="line wrap">
              <h1>{run.ticket.title}</h1>
              <span class="line wrap">
                <StateBadge state={run.status} />
                {run.proof && <StateBadge state={isUnproven ? "unverified" : run.proof.status} text={verdict} />}
                <Marks marks={marksOf(run, run.prTroubles ?? [], ["Failed", verdict])} />
                {isOutOfDate(run) && <Badge>{OUT_OF_DATE}</Badge>}
                {run.archivedAt && <Badge>Archived</Badge>}
              </span>
            </div>
            <Timeline run={run} outline={outline} onJump={jump} />
            <Notices run={run} artifacts={artifacts} tab={tab} />
          </div>
          <Tabs label="Parts of the run" tabs={tabs} />
          {!showsTerminal && <Part run={run} tab={tab} log={log} artifacts={artifacts} />}
          {/* One box for all tabs, so that it keeps the focus when the run moves on to another. */}
          {!showsTerminal && <Steer run={run} isOffered={tab === "activity" || !!run.awaiting} />}
          {/* Once opened it is only hidden, since its shell ends with its last viewer. */}
          {hasShownTerminal.current && (
            <div style={{ display: showsTerminal ? "contents" : "none" }}>
              <Terminal run={run} />
            </div>
          )}
        </div>
        <Scroller label="Details" kind="aside">
          <Facts run={run} />
        </Scroller>
      </div>
    </>
  );
}

function Actions({ run }: { run: Run }) {
  const [{ repo = "" }, number] = [run.ticket, pullNumber(run)];
  const canReview = number && isFinished(run) && hasOpenPull(run) && Object.hasOwn(host.value.config.repos, repo);
  return (
    <>
      {actionsFor(run).map(({ name, icon, act }) => (
        <Button key={name} icon={icon} kind={name.startsWith("Approve") ? "primary" : undefined} onClick={act}>
          <span class={isFinished(run) ? "word" : ""}>{name}</span>
        </Button>
      ))}
      {canReview && (
        <a class="button primary" href={path`/pulls/${repo}/${number}`}>
          <GitPullRequest />
          Review
        </a>
      )}
    </>
  );
}

function Part({ run, tab, log, artifacts }: { run: Run; tab: string; log: Log; artifacts: ArtifactRef[] }) {
  if (tab === "overview") return <Overview run={run} />;
  if (tab === "changes") return <Changes run={run} hasDiff={artifacts.some(({ name }) => name === DIFF)} />;
  if (tab === "proof") return <ProofView run={run} />;
  if (tab === "artifacts") return <Artifacts run={run} artifacts={artifacts.filter(({ name }) => name !== DIFF)} />;
  return <Activity run={run} log={log} />;
}
