// The host's state, kept current over the live socket.
import { batch, signal } from "@preact/signals";
import type {
  Alert,
  BatchMessage,
  ConnectorStatus,
  Health,
  HelloMessage,
  Run,
  RunPage,
  SubscriptionRequest,
} from "../shapes";
import { get, openSocket } from "./api";
import { announce, notify } from "./notifications";
import { signIn } from "./session";

const NEWEST_RUNS = "100";
const LONGEST_WAIT_MS = 3000;

type Statuses = Record<`${string}Status`, ConnectorStatus | undefined>;
type Hello = HelloMessage & Statuses;
type State = Omit<Hello, "type" | "runs">;
type Message = Hello | BatchMessage | BatchMessage["messages"][number];

export const connection = signal<"starting" | "live" | "lost" | "refused">("starting");
/** Counts connections. What was fetched during an earlier one may be out of date. */
export const epoch = signal(0);
export const runs = signal<ReadonlyMap<string, Run>>(new Map());
export const health = signal<Health>();
/** Set by `hello`, before which no page is shown. */
export const host = signal({} as State);

let socket: WebSocket | undefined;
let watched: { runId: string; onLine: (n: number) => void } | undefined;

export async function connect(wait = 100) {
  const retry = (after: number) => {
    connection.value = "lost";
    setTimeout(() => connect(Math.min(after * 2, LONGEST_WAIT_MS)), after);
  };
  try {
    if (!(await signIn())) {
      connection.value = "refused";
      return;
    }
  } catch {
    return retry(wait);
  }
  socket = openSocket("/ws", { batch: "1", runs: NEWEST_RUNS, tickets: "held" });
  socket.onmessage = ({ data }) => receive(JSON.parse(data));
  socket.onclose = () => retry(connection.value === "live" ? 100 : wait);
}

/** Calls `onLine` as the run's log grows, until the returned function is called. */
export function watchLog(runId: string, onLine: (n: number) => void) {
  watched = { runId, onLine };
  send("subscribe", runId);
  return () => {
    watched = undefined;
    send("unsubscribe", runId);
  };
}

/** Adds fetched runs. One that the socket has told of is at least as new, and is kept. */
export function remember(fetched: Run[]) {
  runs.value = new Map([...byId(fetched), ...runs.value]);
}

function receive(received: Message) {
  const updated: Run[] = [];
  batch(() => {
    for (const message of received.type === "batch" ? received.messages : [received]) {
      if (message.type === "run-updated") updated.push(message.run);
      else if (message.type === "run-event") message.event.runId === watched?.runId && watched.onLine(message.n);
      else if (message.type === "alert") settle(message.alert);
      else if (message.type === "hello") begin(message);
      else host.value = { ...host.value, ...message };
    }
    for (const run of updated) announce(run, runs.value.get(run.id));
    if (updated.length) runs.value = new Map([...runs.value, ...byId(updated)]);
  });
  if (received.type !== "run-event" && health.value?.hostExecution.kind === "none") readHealth();
}

function begin({ runs: newest, ...state }: Hello) {
  host.value = state;
  runs.value = new Map(byId(newest));
  connection.value = "live";
  epoch.value++;
  send("subscribe", "none"); // with no subscription at all, the host sends every run's events
  if (watched) send("subscribe", watched.runId);
  readHealth();
  // A run may need a person however old it is.
  get<RunPage>("/api/dashboard/needs").then((page) => remember(page.runs), console.warn);
}

function settle(alert: Alert) {
  const others = host.value.alerts.filter(({ id }) => id !== alert.id);
  host.value = { ...host.value, alerts: alert.resolvedAt ? others : [...others, alert] };
  if (!alert.resolvedAt) notify("Work is waiting", alert.message, "/");
}

function readHealth() {
  get<Health>("/api/health").then((answer) => {
    health.value = answer;
  }, console.warn);
}

function send(type: SubscriptionRequest["type"], runId: string) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type, runId }));
}

const byId = (list: Run[]) => list.map((run) => [run.id, run] as const);
