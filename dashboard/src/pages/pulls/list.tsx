import { computed } from "@preact/signals";
import { GitPullRequest } from "lucide-preact";
import { path } from "../../core/api";
import { connectedForges } from "../../core/connectors";
import { sentence } from "../../core/format";
import { useFetch, useInterval } from "../../core/hooks";
import { runs } from "../../core/live";
import { query } from "../../core/router";
import { latestRuns } from "../../core/runs";
import { markOf } from "../../core/standing";
import type { PullListResponse, PullSummary } from "../../shapes";
import { Await, Empty, Header, Notice, Scroller, Tabs } from "../../ui/layout";
import { Marks } from "../../ui/standing";
import { StateIcon } from "../../ui/status";
import { Ago } from "../../ui/text";
import { isOpen, REFRESH_MS } from "./view";

const FILTERS = ["open", "merged", "closed"];

const runByPull = computed(() => new Map(latestRuns(runs.value.values()).map((run) => [run.prUrl, run])));

const filterOf = (pull: PullSummary) => (isOpen(pull) ? "open" : pull.state);

export function PullList() {
  return (
    <>
      <Header title="Pull requests" />
      {!connectedForges().length ? (
        <Empty icon={GitPullRequest} title="No forge is connected">
          <p>Until one is, runs deliver branches. With one, you can review and merge here.</p>
          <a class="button primary" href="/settings/connectors">
            Connect a forge
          </a>
        </Empty>
      ) : (
        <Pulls />
      )}
    </>
  );
}

function Pulls() {
  const filter = query.value.get("state") ?? "open";
  const states = [...runs.value.values()].flatMap((run) => run.prState ?? []).join();
  const listing = useFetch<PullListResponse>("/api/pulls", states);
  useInterval(listing.reload, REFRESH_MS);
  const among = (name: string) => listing.data?.pulls.filter((pull) => filterOf(pull) === name) ?? [];
  const tabs = FILTERS.map((name) => ({
    name: sentence(name),
    href: `/pulls?state=${name}`,
    isCurrent: name === filter,
    count: among(name).length,
  }));
  return (
    <>
      <Tabs label="State" tabs={tabs} />
      <Await what={listing}>
        {({ errors }) => (
          <Scroller label="Pull requests">
            {[...Map.groupBy(errors, ({ message }) => message)].map(([message, failed]) => (
              <Notice
                key={message}
                tone="bad"
                text={`Not listed: ${failed
                  .map(({ repo }) => repo)
                  .sort()
                  .join(", ")}. ${message}`}
              />
            ))}
            {among(filter).map((pull) => (
              <PullRow key={pull.repo + pull.url} pull={pull} />
            ))}
            {!among(filter).length && !errors.length && !listing.error && (
              <Empty icon={GitPullRequest} title={`No ${filter} pull requests`} />
            )}
          </Scroller>
        )}
      </Await>
    </>
  );
}

function PullRow({ pull }: { pull: PullSummary }) {
  const run = runByPull.value.get(pull.url);
  const mark = run && isOpen(pull) ? markOf(run) : undefined;
  return (
    <a class="row" href={path`/pulls/${pull.repo}/${pull.number}`}>
      <StateIcon state={pull.state} tone={mark?.tone} />
      <span class="identifier short">
        <span class="on-phone">{pull.repo} </span>#{pull.number}
      </span>
      <span class="title">{pull.title}</span>
      <span class="remark mono">{pull.headBranch}</span>
      <Marks marks={[mark]} />
      <span class="spare">
        <span>{pull.author}</span>
        <span class="repo">{pull.repo}</span>
      </span>
      <span class="when">
        <Ago at={pull.updatedAt} />
      </span>
    </a>
  );
}
