import { token } from "./session";

interface Options {
  signal?: AbortSignal;
  accept?: string;
  idempotencyKey?: string;
}

/** A template tag that keeps each value one segment of the address. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** No answer came, so the host may or may not have done what was asked. */
export class Unanswered extends Error {}

/** Throws an Error whose message is the host's own sentence. */
export async function request(
  method: string,
  address: string,
  body?: object,
  options: Options = {},
): Promise<Response> {
  const { signal, accept = "*/*", idempotencyKey } = options;
  const headers = new Headers({ "Content-Type": "application/json", Accept: accept });
  if (idempotencyKey) headers.set("Idempotency-Key", idempotencyKey);
  if (token) headers.set("Authorization", `Bearer ${token}`); // at the team's address, a cookie stands for it
  const response = await fetch(address, { method, headers, signal, body: body && JSON.stringify(body) }).catch(() => {
    throw new Unanswered("The host cannot be reached; is `brevi serve` running?");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.error ?? problem.detail ?? `The host answered with status ${response.status}.`);
}

export async function call<T>(method: string, address: string, body?: object): Promise<T> {
  return (await request(method, address, body)).json();
}

export const get = <T>(address: string) => call<T>("GET", address);
export const post = <T>(address: string, body?: object) => call<T>("POST", address, body);
/** However often it is sent with this key, the host does it once. */
export const postOnce = async <T>(idempotencyKey: string, address: string, body: object): Promise<T> =>
  (await request("POST", address, body, { idempotencyKey })).json();

/** A `catch` for a write. If its answer was lost, the outcome is looked up, and it fails only if it was not done. */
export const unlessDone = (wasDone: () => Promise<boolean>) => async (error: unknown) => {
  if (!(error instanceof Unanswered && (await wasDone()))) throw error;
};

const unansweredKeys = new Map<string, string>();

/** For a request with no draft to hold its key: the same one, sent again after a lost answer, is a repeat. */
export async function postUntilAnswered<T>(address: string, body: object): Promise<T> {
  const asked = JSON.stringify([address, body]);
  const key = unansweredKeys.get(asked) ?? crypto.randomUUID();
  unansweredKeys.delete(asked);
  return postOnce<T>(key, address, body).catch((error) => {
    if (error instanceof Unanswered) unansweredKeys.set(asked, key);
    throw error;
  });
}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

export function openSocket(address: string, query: Record<string, string> = {}): WebSocket {
  const origin = location.origin.replace("http", "ws");
  return new WebSocket(`${origin}${address}?${new URLSearchParams(token ? { ...query, token } : query)}`);
}
