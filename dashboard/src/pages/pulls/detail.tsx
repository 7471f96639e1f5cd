import { CircleCheck, CircleDot, CircleSlash, CircleX, GitCommitHorizontal, ListChecks } from "lucide-preact";
import { path, postOnce } from "../../core/api";
import { sentence } from "../../core/format";
import { isAtLeast } from "../../core/me";
import { canFollowUp, isFinished, verdictOf } from "../../core/runs";
import { marksOf, UNPROVEN } from "../../core/standing";
import { visitProvider } from "../../core/team-session";
import type { MissingLink, PullCheck, PullDetailResponse } from "../../shapes";
import { Button } from "../../ui/controls";
import { Files } from "../../ui/diff";
import { useKeptFocus } from "../../ui/kept-focus";
import { Await, Empty, Header, Notice, Scroller, Tabs } from "../../ui/layout";
import { SendNotes } from "../../ui/line-notes";
import { Marks } from "../../ui/standing";
import { StateBadge } from "../../ui/status";
import { Ago, Diffstat, External } from "../../ui/text";
import { showFollowUp } from "../run/actions";
import { Actions } from "./actions";
import { Conversation, Thread } from "./conversation";
import { isOpen, type PullView, usePull } from "./view";

export function PullPage({ repo, number, tab = "conversation" }: { repo: string; number: string; tab?: string }) {
  const loaded = usePull(path`/pulls/${repo}/${number}`, number);
  const view = loaded.data;
  useKeptFocus();
  return (
    <>
      <Header title={`${repo} #${number}`} up={["Pull requests", "/pulls"]}>
        {view?.detail.runId && (
          <a class="button" href={path`/runs/${view.detail.runId}`}>
            See the run
          </a>
        )}
        {view && <Actions key={view.detail.pull.state} view={view} />}
      </Header>
      <Await what={loaded}>{(data) => <Pull view={data} tab={tab} />}</Await>
    </>
  );
}

function Pull({ view, tab }: { view: PullView; tab: string }) {
  const { detail, run, here, write } = view;
  const { pull, threads, commits, checks } = detail;
  const subject = isAtLeast("member") && isOpen(pull) ? pull.url : undefined;
  // Without an account of their own there, a person's words go out as a comment through brevi's.
  const asReview = (body: string, key: string) =>
    write(detail.missingLink ? "comment" : "review", { body, event: "COMMENT" }, key);
  const ways = {
    "Send as a review": asReview,
    ...(run &&
      canFollowUp(run) && {
        "Send as a follow-up": (text: string, key: string) =>
          postOnce(key, path`/api/runs/${run.id}/followup`, { text }),
      }),
  };
  const counts = {
    Conversation: detail.comments.length + detail.reviews.length + threads.length,
    Files: detail.changedFiles,
    Commits: commits.length,
    Checks: checks.length,
  };
  const tabs = Object.entries(counts).map(([name, count]) => {
    const id = name.toLowerCase();
    return { name, count, href: `${here}/${id}`, isCurrent: id === tab };
  });
  const threadsOn = ({ path }: { path: string }) =>
    threads
      .filter((each) => each.path === path)
      .map((each) => <Thread key={each.id} thread={each} write={write} canResolve={!detail.missingLink} />);
  return (
    <>
      <Summary view={view} />
      <Tabs label="Parts of the pull request" tabs={tabs} />
      <Scroller key={tab} label={sentence(tab)} kind="pane stack">
        {tab === "conversation" && <Conversation detail={detail} write={write} />}
        {tab === "files" && <Files files={detail.files} subject={subject} below={threadsOn} />}
        {tab === "files" && subject && <SendNotes subject={subject} ways={ways} />}
        {tab === "commits" && <Commits commits={commits} />}
        {tab === "checks" && <Checks checks={checks} isPartial={detail.checksLookupFailed} />}
      </Scroller>
    </>
  );
}

function Summary({ view: { detail, run } }: { view: PullView }) {
  const { pull, troubles } = detail;
  const isProven = !!run && run.proof?.commit === detail.headSha;
  const isAtWork = isOpen(pull) && run && !isFinished(run);
  return (
    <div class="summary stack">
      <h1>{pull.title}</h1>
      <p class="line wrap muted">
        <StateBadge state={pull.state} />
        {isProven && run.proof ? (
          <StateBadge state={run.proof.status} text={verdictOf(run)} />
        ) : (
          run?.proof && isOpen(pull) && <StateBadge state="unverified" text={UNPROVEN} />
        )}
        {isOpen(pull) && <Marks marks={marksOf(run, troubles, [isProven ? verdictOf(run) : UNPROVEN])} />}
        <span>
          {pull.author} · <code>{pull.headBranch}</code> into <code>{pull.baseBranch}</code>
        </span>
        <Diffstat {...detail} />
        <External href={pull.url}>On {new URL(pull.url).hostname}</External>
      </p>
      {isAtWork && <Notice tone="warn" text="brevi is still at work on it. Merging or closing now cancels a round." />}
      {troubles.includes("conflict") && !isAtWork && (
        <Notice tone="bad" text={`It cannot be merged until its conflicts with ${pull.baseBranch} are resolved.`}>
          {run && canFollowUp(run) && (
            <Button needs="member" onClick={() => showFollowUp(run)}>
              Follow up
            </Button>
          )}
        </Notice>
      )}
      {detail.missingLink && isAtLeast("member") && pull.state !== "merged" && <LinkAdvice {...detail.missingLink} />}
    </div>
  );
}

export function LinkAdvice({ advice, way }: MissingLink) {
  return (
    <Notice tone="warn" text={advice}>
      {way && <Button onClick={() => visitProvider(way, "link")}>Link it now</Button>}
    </Notice>
  );
}

function Commits({ commits }: Pick<PullDetailResponse, "commits">) {
  return (
    <div class="card">
      {commits.map(({ sha, message, author, date }) => (
        <div key={sha} class="row">
          <GitCommitHorizontal class="muted" />
          <span class="title">{message.split("\n")[0]}</span>
          <span class="grow" />
          <span class="spare">{author}</span>
          <code>{sha.slice(0, 7)}</code>
          <span class="when">{date && <Ago at={date} />}</span>
        </div>
      ))}
    </div>
  );
}

function Checks({ checks, isPartial }: { checks: PullCheck[]; isPartial: boolean }) {
  if (!checks.length && !isPartial) return <Empty icon={ListChecks} title="This commit has no checks" />;
  return (
    <>
      {isPartial && <Notice tone="warn" text="The forge did not give every check, so this list may be short." />}
      <div class="card">
        {checks.map(({ name, status, url }) => (
          <div key={name} class="row">
            <CheckIcon status={status} />
            <span class="title">{name}</span>
            <span class="muted grow">{sentence(status)}</span>
            {url && <External href={url}>Details</External>}
          </div>
        ))}
      </div>
    </>
  );
}

function CheckIcon({ status }: { status: string }) {
  if (status === "success") return <CircleCheck class="good" />;
  if (/fail|error|timed_out|action_required/.test(status)) return <CircleX class="bad" />;
  return /neutral|skipped|cancelled|stale/.test(status) ? <CircleSlash class="muted" /> : <CircleDot class="warn" />;
}
