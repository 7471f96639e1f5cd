import { signal } from "@preact/signals";
import { path, postUntilAnswered } from "../core/api";
import { host, runs } from "../core/live";
import { isAtLeast } from "../core/me";
import { navigate } from "../core/router";
import type { Run } from "../shapes";
import { onDemand } from "../ui/layout";

export const FirstLaunch = onDemand(async () => (await import("./checklist")).Checklist);

const HIDDEN = "brevi.checklist";
const isHidden = signal(localStorage.getItem(HIDDEN) !== null);

export function hideChecklist() {
  localStorage.setItem(HIDDEN, "hidden");
  isHidden.value = true;
}

/** Until a run in one of the user's own repositories has come to a result. */
export function isNewUser(): boolean {
  const { repos } = host.value.config;
  if (!isAtLeast("admin")) return false;
  const isResult = (run: Run) => run.status === "completed" && Object.hasOwn(repos, run.ticket.repo ?? "");
  return !isHidden.value && ![...runs.value.values()].some(isResult);
}

export async function startSample() {
  navigate(path`/runs/${(await postUntilAnswered<Run>("/api/dashboard/sample", {})).id}`);
}
