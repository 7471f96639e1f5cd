import { statusOf } from "../core/connectors";
import { host } from "../core/live";
import { hasOpenPull } from "../core/runs";
import type { Mark } from "../core/standing";
import type { Run } from "../shapes";
import { Badge } from "./layout";

export const OUT_OF_DATE = "May be out of date";

/** Is the host out of touch with the forge of the run's open pull request? */
export function isOutOfDate(run: Run): boolean {
  if (!hasOpenPull(run)) return false;
  const named = Object.entries(host.value.config.forges).find(([, forge]) => run.prUrl?.startsWith(`${forge?.url}/`));
  const { state, error } = statusOf(named?.[0] ?? "github");
  return state === "disconnected" || !!error;
}

export function Marks({ marks }: { marks: (Mark | undefined)[] }) {
  return marks.map(
    (mark) =>
      mark && (
        <Badge key={mark.label} tone={mark.tone}>
          {mark.label}
        </Badge>
      ),
  );
}
