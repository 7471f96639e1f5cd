// The host words its advice for a terminal. Here each command that has a place in the dashboard becomes that place.
import { plainText } from "./terminal-text";

export type Part =
  | { kind: "text" | "code"; text: string }
  | { kind: "place"; text: string; href: string; isForAdmins: boolean }
  | { kind: "retry"; text: string; run: string };

/** The settings page of each section that does not have one under its own name. */
const PAGES: Record<string, string> = {
  budget: "budgets",
  restart: "budgets",
  train: "autopilot",
  repos: "repositories",
};

export function placeOfSetting(key: string): string {
  const [section = ""] = key.split(".");
  return `/settings/${encodeURIComponent(Object.hasOwn(PAGES, section) ? String(PAGES[section]) : section)}`;
}

const place = (text: string, href: string): Part => ({
  kind: "place",
  text,
  href,
  isForAdmins: href.startsWith("/settings"),
});

/** An agent can get words into a sentence. So a part only leads somewhere, or at most retries a run. */
const COMMANDS: [pattern: RegExp, part: (...groups: string[]) => Part][] = [
  [/^retry (?:-f )?(\S+)$/, (run) => ({ kind: "retry", text: "Retry now", run })],
  [/^(retry|steer)$/, (verb) => ({ kind: "text", text: verb === "steer" ? "a message to the agent" : verb })],
  [/^logs (\S+)$/, (run) => place("Its log", `/runs/${encodeURIComponent(run)}/activity`)],
  [/^config set (\S+) (\S+)$/, (key, value) => place(`Settings: ${key} ${value}`, placeOfSetting(key))],
  [/^connect\b/, () => place("Connectors", "/settings/connectors")],
  [/^(worker|status)\b/, () => place("Workers", "/workers")],
  [/^notify\b/, () => place("Notices", "/settings/notices")],
  [/^user\b/, () => place("Team", "/settings/team")],
  [/^(runs|task list)$/, () => place("Runs", "/runs")],
];

function partOfCode(code: string): Part {
  const command = code.startsWith("brevi ") ? code.slice("brevi ".length) : "";
  for (const [pattern, part] of COMMANDS) {
    const found = command.match(pattern);
    if (found) return part(...found.slice(1));
  }
  return { kind: "code", text: code };
}

/** One of the host's sentences, whose commands are in backticks, as the parts to show. */
export function partsOf(sentence: string): Part[] {
  const pieces = plainText(sentence).split(/`([^`]+)`/);
  const parts = pieces.map((piece, at): Part => (at % 2 ? partOfCode(piece) : { kind: "text", text: piece }));
  return parts.map((part, at) => {
    const leadsToPlace = parts[at + 1]?.kind === "place";
    return leadsToPlace
      ? { ...part, text: part.text.replace(/\brun $/, "open ").replace(/\b(with|from) $/, "in ") }
      : part;
  });
}

/** The same where nothing can be clicked, such as inside a row that is a link. */
export const adviceAsText = (sentence: string) =>
  partsOf(sentence)
    .map(({ text }) => text)
    .join("");

export const leadsTo = (sentence: string, href: string) =>
  partsOf(sentence).some((part) => part.kind === "place" && part.href === href);
