// A window onto a run's log. However long the log is, only the part near the reader is held.
import { signal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import { get, messageOf, path } from "../../core/api";
import { epoch, watchLog } from "../../core/live";
import type { Activity, Run } from "../../shapes";

const KEPT_LINES = 450;
const PAUSE_MS = 60;

export class Log {
  readonly window = signal<Activity>();
  readonly error = signal<string>();
  /** Whether the view stays at the end as the log grows. */
  readonly isFollowing = signal(true);
  /** The line to bring into view once it is drawn. */
  target?: number;
  private readonly grown = signal(0);
  private queue = Promise.resolve();
  private waiting = new Set<string>();

  constructor(private readonly runId: string) {}

  /** Changes when the phases or the artifacts may have. */
  get landmarks() {
    return this.grown.value;
  }

  earlier() {
    this.inTurn("earlier", async (held) => {
      if (!held || held.first <= 1) return;
      const page = await this.read(`before=${held.first}`);
      const lines = [...page.lines, ...held.lines];
      const last = (lines[KEPT_LINES]?.n ?? held.last + 1) - 1;
      this.window.value = { ...page, last, lines: lines.slice(0, KEPT_LINES) };
    });
  }

  later() {
    this.inTurn("later", async (held) => {
      const page = await this.read(held ? `after=${held.last}` : "");
      const isFarBehind = page.total - page.last > KEPT_LINES;
      if (!held || page.total < held.last) this.window.value = held ? await this.read("") : page;
      else if (isFarBehind && this.isFollowing.value) this.window.value = await this.read("");
      else this.append(held, page);
    });
  }

  jumpTo(line: number) {
    this.inTurn(`line ${line}`, async () => {
      const page = await this.read(`after=${line - 1}`);
      this.target = line;
      this.isFollowing.value = false;
      this.window.value = page;
    });
  }

  follow() {
    this.inTurn("end", async () => {
      const page = await this.read("");
      this.isFollowing.value = true;
      this.window.value = page;
    });
  }

  /** The log has grown. A reader who is elsewhere in it is not moved. */
  refresh() {
    this.inTurn("refresh", async (held) => {
      if (!held || this.isFollowing.value) this.later();
      else this.window.value = { ...held, total: (await this.read(`after=${held.total}`)).total };
      if (held) this.grown.value++;
      await new Promise((resume) => setTimeout(resume, held ? PAUSE_MS : 0));
    });
  }

  private append(held: Activity, page: Activity) {
    const lines = [...held.lines, ...page.lines];
    const first = lines.length > KEPT_LINES ? (lines.at(-KEPT_LINES)?.n ?? 1) : held.first;
    this.window.value = { ...page, first, lines: lines.slice(-KEPT_LINES) };
  }

  private read(bounds: string) {
    return get<Activity>(`${path`/api/dashboard/runs/${this.runId}/activity`}?${bounds}`);
  }

  /** One read at a time, and at most one of each kind waiting. */
  private inTurn(kind: string, work: (held?: Activity) => Promise<void>) {
    if (this.waiting.has(kind)) return;
    this.waiting.add(kind);
    this.queue = this.queue.then(async () => {
      this.waiting.delete(kind);
      this.error.value = await work(this.window.value).then(() => undefined, messageOf);
    });
  }
}

export function useLog(run: Run): Log {
  const log = useMemo(() => new Log(run.id), [run.id]);
  useEffect(() => watchLog(run.id, () => log.refresh()), [log]);
  useEffect(() => log.refresh(), [log, run, epoch.value]);
  return log;
}
