import { useEffect, useState } from "preact/hooks";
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
  const load = async (isWanted = () => true) => {
    try {
      const data = await read(address);
      if (answers.size >= KEPT_ANSWERS) answers.clear();
      if (read === get) answers.set(address, data);
      if (isWanted()) setState({ address, data });
    } catch (error) {
      if (isWanted()) setState({ address, data: answers.get(address) as T, error: messageOf(error) });
    }
  };
  useEffect(() => {
    let isWanted = true;
    load(() => isWanted);
    return () => {
      isWanted = false;
    };
  }, [address, version, epoch.value]);
  return { ...(state?.address === address ? state : { data: answers.get(address) as T }), reload: () => load() };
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
  const run = async (action: () => unknown) => {
    if (state.busy) return false;
    setState({ busy: true });
    try {
      await action();
      setState({});
      return true;
    } catch (error) {
      setState({ error: messageOf(error) });
      return false;
    }
  };
  return { ...state, run, forget: () => setState({ busy: state.busy }) };
}
