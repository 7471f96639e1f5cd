import { computed } from "@preact/signals";
import { Bell, Keyboard, LogOut, Monitor, Moon, Search, SquarePen, Sun } from "lucide-preact";
import { path } from "../core/api";
import { connection, runs } from "../core/live";
import { askToNotify, permission } from "../core/notifications";
import { segments } from "../core/router";
import { isWorking, latestRuns } from "../core/runs";
import { THEMES, theme } from "../core/theme";
import mark from "../mark.svg";
import { Button } from "../ui/controls";
import { StateIcon } from "../ui/status";
import { showShortcuts } from "./keys";
import { showNewTask } from "./new-task";
import { showPalette } from "./palette";
import { MODIFIER, places } from "./places";
import { askToSignOut } from "./sign-out";

const THEME_ICONS = { system: Monitor, light: Sun, dark: Moon };
const SHOWN_RUNS = 8;

const latest = computed(() => latestRuns(runs.value.values()));

function nextTheme() {
  theme.value = THEMES[THEMES.indexOf(theme.value) + 1] ?? "system";
}

export function Sidebar() {
  const [page, item] = segments.value;
  const needs = latest.value.filter((run) => run.need).length;
  const working = latest.value.filter(isWorking);
  const isLive = connection.value === "live";
  return (
    <nav class="sidebar" aria-label="Main">
      <div class="brand">
        <img src={mark} alt="" width={20} height={20} />
        <strong>brevi</strong>
        <Button kind="quiet" icon={Search} label={`Search (${MODIFIER} K)`} onClick={showPalette} />
        <Button needs="member" icon={SquarePen} label="New task (C)" onClick={showNewTask} />
      </div>
      <div class="places">
        {places().map(({ name, href, icon: Icon }) => (
          <a key={href} class="place" href={href} aria-current={href === `/${page}` && "page"}>
            <Icon />
            <span class="name">{name}</span>
            {href === "/" && needs > 0 && <span class="count">{needs}</span>}
          </a>
        ))}
      </div>
      <div class="working">
        {working.length > 0 && <p class="caption">Running</p>}
        {working.slice(0, SHOWN_RUNS).map((run) => (
          <a key={run.id} class="place" href={path`/runs/${run.id}`} aria-current={run.id === item}>
            <StateIcon state={run.status} />
            <span class="name">{run.ticket.title}</span>
          </a>
        ))}
      </div>
      <div class="foot">
        <span class={`dot ${isLive ? "good" : "warn"}`} />
        <span class="grow">{isLive ? "Live" : "Offline"}</span>
        {permission.value === "default" && (
          <Button kind="quiet" icon={Bell} label="Notify me when a run needs me" onClick={askToNotify} />
        )}
        <Button kind="quiet" icon={THEME_ICONS[theme.value]} label={`Theme: ${theme.value}`} onClick={nextTheme} />
        <Button kind="quiet" icon={Keyboard} label="Keyboard shortcuts (?)" onClick={showShortcuts} />
        <Button kind="quiet" icon={LogOut} label="Sign out of this browser" onClick={askToSignOut} />
      </div>
    </nav>
  );
}
