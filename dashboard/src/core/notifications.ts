import { signal } from "@preact/signals";
import type { Run } from "../shapes";
import { path } from "./api";
import { navigate } from "./router";

export const permission = signal(window.Notification?.permission ?? "denied");

let forWindow: [title: string, body: string][] | undefined;

// A web view has no notifications, so `brevi app` collects them and shows them itself.
Object.assign(window, {
  takeNotices() {
    forWindow ??= [];
    permission.value = "granted";
    return JSON.stringify(forWindow.splice(0));
  },
});

export async function askToNotify() {
  permission.value = await Notification.requestPermission();
}

/** A desktop notification, for a person who is looking elsewhere. Several tabs show one between them. */
export function notify(title: string, body: string, address: string) {
  if (permission.value !== "granted" || document.hasFocus()) return;
  if (forWindow) return void forWindow.push([title, body]);
  new Notification(title, { body, tag: address }).onclick = () => {
    focus();
    navigate(address);
  };
}

/** Tells of a run that has just come to need a person. What stops many runs at once has an alert instead. */
export function announce(run: Run, before?: Run) {
  const need = run.need;
  if (!need || !before || before.need?.label === need.label) return;
  if (need.kind === "access" && run.status === "waiting") return;
  notify(`${need.label}: ${run.ticket.identifier}`, run.ticket.title, path`/runs/${run.id}`);
}
