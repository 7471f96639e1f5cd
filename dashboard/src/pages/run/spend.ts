// What a run's ticket has spent in all. Its page reads that once, for each part that needs it.
import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { path } from "../../core/api";
import { useFetch } from "../../core/hooks";
import { host } from "../../core/live";
import type { Run, TicketSpend } from "../../shapes";

const lastRead = signal<{ runId: string; spentUsd?: number }>();

export function useTicketSpend(run: Run) {
  const spentUsd = useFetch<TicketSpend>(path`/api/dashboard/runs/${run.id}/spend`, run.costTotals?.costUsd).data
    ?.spentUsd;
  useEffect(() => {
    lastRead.value = { runId: run.id, spentUsd };
  }, [run.id, spentUsd]);
}

export const ticketSpendOf = (run: Run) => (lastRead.value?.runId === run.id ? lastRead.value.spentUsd : undefined);

export function hasSpentItsBudget(run: Run): boolean {
  const cap = host.value.config.budget.ticketUsd;
  return cap > 0 && (ticketSpendOf(run) ?? run.costTotals?.costUsd ?? 0) >= cap;
}
