import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { toast } from "../ui/toasts";
import { get, messageOf } from "./api";
import { epoch } from "./live";

const KEPT_ANSWERS = 50;
const answers = new Map<string, unknown>();

export interface Loaded<T> {
  data?: T;
  error?: string;
  reload: () => Promise<void>;
}

/** Shows the last answer at once, and fetches again when `version` changes or the host comes back. */
export function useFetch<T>(
  address: string,
  version?: unknown,
  read: (address: string) => Promise<T> = get,
): Loaded<T> {
  const [state, setState] = useState<{ address: string; data?: T; error?: string }>();
  const wanted = useRef({ address, asked: 0, shown: 0 }).current;
  wanted.address = address;
  const load = async () => {
    const turn = ++wanted.asked;
    const outcome: { data?: T; error?: string } = await read(address).then(
      (data) => ({ data }),
      (error) => ({ error: messageOf(error) }),
    );
    if (address !== wanted.address || turn < wanted.shown) return; // a later answer has overtaken it
    wanted.shown = turn;
    if (answers.size >= KEPT_ANSWERS) answers.clear();
    if (read === get && !outcome.error) answers.set(address, outcome.data);
    setState((last) => ({
      address,
      data: last?.address === address ? last.data : (answers.get(address) as T),
      ...outcome,
    }));
  };
  useEffect(() => void load(), [address, version, epoch.value]);
  return { ...(state?.address === address ? state : { data: answers.get(address) as T }), reload: load };
}

/** Calls `tick` every so often while the page is visible. */
export function useInterval(tick: () => void, ms: number | false, key?: unknown) {
  useEffect(() => {
    const timer = ms ? setInterval(() => document.hidden || tick(), ms) : undefined;
    return () => clearInterval(timer);
  }, [ms, key]);
}

/** Runs one action at a time, and keeps its failure to show. `run` answers whether it worked. */
export function useAction() {
  const [state, setState] = useState<{ busy?: boolean; error?: string }>({});
  const now = useRef({ isBusy: false, isShown: true }).current; // unlike `state`, it does not wait for a render
  useLayoutEffect(
    () => () => {
      now.isShown = false;
    },
    [],
  );
  const run = async (action: () => unknown) => {
    if (now.isBusy) return false;
    now.isBusy = true;
    setState({ busy: true });
    try {
      await action();
      setState({});
      return true;
    } catch (error) {
      if (now.isShown) setState({ error: messageOf(error) });
      else toast(messageOf(error), true); // its dialog was closed, or its page left
      return false;
    } finally {
      now.isBusy = false;
    }
  };
  return { ...state, run, forget: () => setState({ busy: state.busy }) };
}
