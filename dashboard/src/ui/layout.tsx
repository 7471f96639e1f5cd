import { ChevronRight, CircleAlert, type LucideIcon } from "lucide-preact";
import type { ComponentChildren, ComponentType } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Loaded } from "../core/hooks";
import { useKeptPlace } from "../core/kept-place";
import { connection, epoch } from "../core/live";
import { asLastSeen } from "../core/router";
import type { Tone } from "../core/runs";
import { Advice } from "./advice";
import { Button } from "./controls";

interface Parent {
  children?: ComponentChildren;
}

export function Header({ title, up, children }: Parent & { title: string; up?: [name: string, href: string] }) {
  useEffect(() => {
    document.title = `${title} · brevi`;
  }, [title]);
  return (
    <header class="header">
      {up && (
        <a href={asLastSeen(up[1])} rel="up">
          {up[0]}
        </a>
      )}
      {up && <ChevronRight class="muted" />}
      {up ? <strong>{title}</strong> : <h1>{title}</h1>}
      <div class="actions">{children}</div>
    </header>
  );
}

/** A part that scrolls, which the keyboard must be able to reach. */
export function Scroller({ label, kind = "", children }: Parent & { label: string; kind?: string }) {
  const box = useRef<HTMLElement>(null);
  useKeptPlace(box);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: see above
    <section ref={box} class={`scroller ${kind}`} aria-label={label} tabIndex={0}>
      {children}
    </section>
  );
}

export interface Tab {
  name: string;
  href: string;
  isCurrent: boolean;
  count?: number;
}

export function Tabs({ label, tabs }: { label: string; tabs: Tab[] }) {
  useEffect(() => {
    document.querySelector('.tabs [aria-current="page"]')?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [tabs.findIndex((tab) => tab.isCurrent)]);
  return (
    <div class="tabs">
      <nav aria-label={label}>
        {tabs.map(({ name, href, isCurrent, count }) => (
          <a key={name} href={href} aria-current={isCurrent && "page"}>
            {name}
            {!!count && <span class="count">{count}</span>}
          </a>
        ))}
      </nav>
    </div>
  );
}

export function Empty({ icon: Icon, title, children }: Parent & { icon: LucideIcon; title: string }) {
  return (
    <div class="empty">
      <Icon />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Badge({ tone = "muted", children }: Parent & { tone?: Tone }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Notice({ tone, text, children }: Parent & { tone: Tone; text: string }) {
  return (
    <div class={`notice ${tone}`}>
      <CircleAlert />
      <p>
        <Advice text={text} />
      </p>
      {children}
    </div>
  );
}

export function Card({ title, aside, children }: Parent & { title: ComponentChildren; aside?: ComponentChildren }) {
  return (
    <section class="card">
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Skeleton() {
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

export function Failure({ error, retry }: { error: string; retry: () => unknown }) {
  return (
    <Empty icon={CircleAlert} title="This could not be loaded">
      <Advice text={error} />
      <Button onClick={retry}>Try again</Button>
    </Empty>
  );
}

/** Shows what is being fetched. If fetching it again fails, the earlier answer stays, and says that it is old. */
export function Await<T>({ what, children }: { what: Loaded<T>; children: (data: T) => ComponentChildren }) {
  if (what.data === undefined) return what.error ? <Failure error={what.error} retry={what.reload} /> : <Skeleton />;
  const isStale = what.error && connection.value === "live"; // a lost host has its own banner
  return (
    <>
      {isStale && (
        <div class="stale" role="status">
          <Notice tone="warn" text={`This may be out of date. ${what.error}`}>
            <Button onClick={what.reload}>Refresh</Button>
          </Notice>
        </div>
      )}
      {children(what.data)}
    </>
  );
}

/** A component whose code is fetched when it is first shown, or earlier by its `preload`. */
export function onDemand<Props extends object>(load: () => Promise<ComponentType<Props>>) {
  let Inner: ComponentType<Props> | undefined;
  const preload = async () => {
    Inner = await load();
  };
  const OnDemand = (props: Props) => {
    const [outcome, setOutcome] = useState<"loaded" | "failed">();
    // A browser never asks again for a module that failed, so once the host is back only a reload helps.
    useEffect(() => (outcome === "failed" ? location.reload() : undefined), [epoch.value]);
    useLayoutEffect(() => {
      if (Inner) return;
      preload().then(
        () => setOutcome("loaded"),
        () => setOutcome("failed"),
      );
    }, []);
    if (Inner) return <Inner {...props} />;
    const error = "The host is down, or has been upgraded since this page was opened.";
    return outcome === "failed" ? <Failure error={error} retry={() => location.reload()} /> : <Skeleton />;
  };
  return Object.assign(OnDemand, { preload });
}
