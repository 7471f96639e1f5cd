import type { RunPage } from "../shapes";

/**
 * A list's rows: its newest page as just fetched, then what follows that in a longer list fetched earlier.
 * A row that has left the newest page, say for the archive, must not come back from the earlier list.
 */
export function joinPages(newest: RunPage, earlier?: RunPage): RunPage {
  const joint = earlier?.runs.findIndex(({ id }) => id === newest.runs.at(-1)?.id) ?? -1;
  if (!earlier || !newest.next || joint < 0) return newest;
  return { runs: [...newest.runs, ...earlier.runs.slice(joint + 1)], next: earlier.next };
}
