// One pull request as its page has it: the forge's last answer, its run, and the way to write to it.
import { type ReadonlySignal, useSignal } from "@preact/signals";
import { useEffect, useRef, useState } from "preact/hooks";
import { get, postOnce, Unanswered } from "../../core/api";
import { type Loaded, useFetch, useInterval } from "../../core/hooks";
import { runs } from "../../core/live";
import type { PullDetailResponse, PullSummary, Run } from "../../shapes";

export const REFRESH_MS = 30_000;
const STATES_AFTER: Record<string, PullSummary["state"][]> = {
  merge: ["merged"],
  close: ["closed"],
  reopen: ["open", "draft"],
  ready: ["open"],
};

/** Posts to one of the pull request's routes, and then reads the pull request again. */
export type Write = (action: string, body?: object, idempotencyKey?: string) => Promise<void>;

type WriteAnswer = { merged?: true; state?: PullSummary["state"] };

export interface PullView {
  /** The page's own address. */
  here: string;
  detail: PullDetailResponse;
  run?: Run;
  write: Write;
  /** The view as it is by now, for a dialog that outlives the drawing that opened it. */
  latest: ReadonlySignal<PullView | undefined>;
}

export const isOpen = ({ state }: PullSummary) => state === "open" || state === "draft";

export function usePull(here: string, number: string): Loaded<PullView> {
  // Until the answer is here it is not known which of these is its run, so a change to any is a reason to read again.
  const candidates = [...runs.value.values()].filter((run) => run.prUrl?.endsWith(`/${number}`));
  const version = candidates.map((run) => [run.prState, run.prTroubles, run.result?.commit, run.finishedAt]).join();
  const loaded = useFetch<PullDetailResponse>(`/api${here}`, version);
  useInterval(loaded.reload, REFRESH_MS, here);
  // What a write has made of the answer that was shown. It holds until there is a newer one, which may take a while.
  const [written, setWritten] = useState<{ over?: PullDetailResponse; state: PullSummary["state"] }>();
  const lastRead = useRef(loaded.data);
  lastRead.current = loaded.data;
  const latest = useSignal<PullView | undefined>(undefined);

  const write: Write = async (action, body = {}, key = "") => {
    try {
      const answer = await postOnce<WriteAnswer>(key, `/api${here}/${action}`, body).catch((error) =>
        lookUp(here, action, error),
      );
      const state = answer.merged ? "merged" : answer.state;
      if (state) setWritten({ over: lastRead.current, state });
    } finally {
      await loaded.reload(); // after a refusal too, which often means that the page was behind
    }
  };
  const detail = loaded.data && written?.over === loaded.data ? withState(loaded.data, written.state) : loaded.data;
  const run = runs.value.get(detail?.runId ?? "");
  const view = detail && { here, detail, run, write, latest };
  useEffect(() => {
    latest.value = view;
  }, [loaded.data, run]);
  return { ...loaded, data: view };
}

/** The outcome of a change of state whose answer was lost. Throws `error` unless the change was made. */
async function lookUp(here: string, action: string, error: unknown): Promise<WriteAnswer> {
  const wanted = STATES_AFTER[action];
  if (!(error instanceof Unanswered && wanted)) throw error;
  const { state } = (await get<PullDetailResponse>(`/api${here}`)).pull;
  if (!wanted.includes(state)) throw error;
  return { state };
}

function withState(detail: PullDetailResponse, state: PullSummary["state"]): PullDetailResponse {
  const pull = { ...detail.pull, state };
  return { ...detail, pull, troubles: isOpen(pull) ? detail.troubles : [] };
}
