import { Bell, FlaskConical, Keyboard, LogOut, Settings, SquarePen, SunMoon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { path } from "../core/api";
import { useFetch } from "../core/hooks";
import { runs } from "../core/live";
import { isAtLeast, me } from "../core/me";
import { askToNotify, permission } from "../core/notifications";
import { navigate, segments } from "../core/router";
import { latestRuns } from "../core/runs";
import { THEMES, theme } from "../core/theme";
import { startSample } from "../pages/first-launch";
import { actionsFor } from "../pages/run/actions";
import { SETTINGS_PAGES } from "../pages/settings/tabs";
import type { Run, RunPage } from "../shapes";
import { closeDialog, Dialog, showDialog } from "../ui/dialog";
import { StateIcon } from "../ui/status";
import { attempt } from "../ui/toasts";
import { showShortcuts } from "./keys";
import { showNewTask } from "./new-task";
import { places } from "./places";
import { askToSignOut } from "./sign-out";

const SHOWN_RUNS = 12;

interface Command {
  name: string;
  hint?: string;
  icon: ComponentChildren;
  act: () => unknown;
}

export const showPalette = () => showDialog(<Palette />);

function commands(): Command[] {
  const run = runs.value.get(segments.value[1] ?? "");
  const onRun = run ? actionsFor(run) : [];
  const go = (href: string) => () => navigate(href);
  return [
    ...(isAtLeast("member") ? [{ name: "New task", hint: "C", icon: <SquarePen />, act: showNewTask }] : []),
    ...onRun.map(({ name, icon: Icon, act }) => ({ name, hint: "This run", icon: <Icon />, act })),
    ...places().map(({ name, href, key, icon: Icon }) => ({
      name,
      hint: `G ${key.toUpperCase()}`,
      icon: <Icon />,
      act: go(href),
    })),
    ...(isAtLeast("admin") ? SETTINGS_PAGES : []).map(({ id, name }) => ({
      name,
      hint: "Settings",
      icon: <Settings />,
      act: go(`/settings/${id}`),
    })),
    ...THEMES.map((each) => ({ name: `Use the ${each} theme`, icon: <SunMoon />, act: () => (theme.value = each) })),
    ...(permission.value === "default" ? [{ name: "Turn on notifications", icon: <Bell />, act: askToNotify }] : []),
    ...(me.value.person ? [] : [{ name: "Run the sample", icon: <FlaskConical />, act: startSample }]),
    { name: "Keyboard shortcuts", hint: "?", icon: <Keyboard />, act: showShortcuts },
    { name: "Sign out", icon: <LogOut />, act: askToSignOut },
  ];
}

function opening(run: Run): Command {
  const { title: name, identifier: hint } = run.ticket;
  return { name, hint, icon: <StateIcon state={run.status} />, act: () => navigate(path`/runs/${run.id}`) };
}

function Palette() {
  const [text, setText] = useState("");
  const [chosen, choose] = useState(0);
  const words = text.toLowerCase().split(/\s+/);
  const matches = ({ name, hint = "" }: Command) =>
    words.every((word) => `${name} ${hint}`.toLowerCase().includes(word));
  // The runs in memory answer at once; the host's search of all of them follows.
  const found = useFetch<RunPage>(path`/api/dashboard/runs?q=${text}`).data?.runs.map(opening);
  const foundRuns = found ?? latestRuns(runs.value.values()).map(opening).filter(matches);
  const shown = [...commands().filter(matches), ...foundRuns.slice(0, SHOWN_RUNS)];

  useEffect(() => {
    document.getElementById(`command-${chosen}`)?.scrollIntoView({ block: "nearest" });
  }, [chosen]);

  const perform = (command?: Command) => {
    if (!command) return;
    closeDialog();
    attempt(command.act);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (!["ArrowDown", "ArrowUp", "Enter"].includes(event.key) || event.isComposing) return;
    event.preventDefault();
    if (event.key === "Enter") perform(shown[chosen]);
    else choose((chosen + (event.key === "ArrowUp" ? shown.length - 1 : 1)) % shown.length || 0);
  };
  return (
    <Dialog label="Search and commands" kind="palette">
      <input
        role="combobox"
        aria-label="Search and commands"
        aria-expanded
        aria-controls="commands"
        aria-activedescendant={shown[chosen] && `command-${chosen}`}
        placeholder="Type a command, or search runs…"
        value={text}
        onKeyDown={onKeyDown}
        onInput={(event) => {
          setText(event.currentTarget.value);
          choose(0);
        }}
      />
      <div id="commands" role="listbox" aria-label="Results">
        {shown.map((command, at) => (
          <button
            key={at}
            id={`command-${at}`}
            type="button"
            role="option"
            tabIndex={-1}
            aria-selected={at === chosen}
            onMouseMove={() => choose(at)}
            onClick={() => perform(command)}
          >
            {command.icon}
            <span class="grow clip">{command.name}</span>
            <span class="muted">{command.hint}</span>
          </button>
        ))}
      </div>
      {!shown.length && <p class="muted padded">Nothing matches.</p>}
    </Dialog>
  );
}
