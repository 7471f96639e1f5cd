import { signal } from "@preact/signals";
import { ArrowUpRight } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { age, duration, moment, plural } from "../core/format";
import { plainText } from "../core/terminal-text";

const second = signal(Date.now());
setInterval(() => {
  second.value = Date.now();
}, 1000);

/** One of the host's sentences, whose commands are in backticks. */
export function Sentence({ text }: { text: string }) {
  return <span>{text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part))}</span>;
}

export function Ago({ at }: { at: string }) {
  return (
    <time dateTime={at} title={moment(at)}>
      {age(at, second.value)}
    </time>
  );
}

/** Ticks until it has an end. */
export function Elapsed({ from, to }: { from: string; to?: string }) {
  const ms = (to ? Date.parse(to) : second.value) - Date.parse(from);
  return <span class="figure">{to || ms >= 1000 ? duration(ms) : "0s"}</span>;
}

/** A link that came from outside. Anything but a web address is left as text. */
export function External({ href, children }: { href?: string; children: ComponentChildren }) {
  if (!href || !/^https?:\/\//.test(href)) return <span>{children}</span>;
  return (
    <a class="link external" href={href} target="_blank" rel="noreferrer">
      {children}
      <ArrowUpRight />
    </a>
  );
}

/** A command's output. Only its end shows until the rest is asked for. */
export function Output({ text, lines = 8 }: { text: string; lines?: number }) {
  const [isWhole, setWhole] = useState(false);
  const all = plainText(text).trimEnd().split("\n");
  const hidden = isWhole || all.length <= lines + 2 ? 0 : all.length - lines;
  return (
    <div class="output">
      {hidden > 0 && (
        <button type="button" class="more" onClick={() => setWhole(true)}>
          Show {plural(hidden, "earlier line")}
        </button>
      )}
      <pre>{all.slice(hidden).join("\n")}</pre>
    </div>
  );
}

export function Diffstat({ additions, deletions }: { additions: number; deletions: number }) {
  return (
    <span class="diffstat figure">
      <span class="good">+{additions}</span> <span class="bad">−{deletions}</span>
    </span>
  );
}
