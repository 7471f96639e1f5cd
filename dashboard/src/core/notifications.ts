import { signal } from "@preact/signals";
import type { Run } from "../shapes";
import { path } from "./api";
import { navigate } from "./router";
import { awaitsApproval, needOf } from "./runs";

export const permission = signal(window.Notification?.permission ?? "denied");

export async function askToNotify() {
  permission.value = await Notification.requestPermission();
}

/** A desktop notification, for a person who is looking elsewhere. Several tabs show one between them. */
export function notify(title: string, body: string, address: string) {
  if (permission.value !== "granted" || document.hasFocus()) return;
  new Notification(title, { body, tag: address }).onclick = () => {
    focus();
    navigate(address);
  };
}

/** Tells of a run that has just come to need a person. What stops many runs at once has an alert instead. */
export function announce(run: Run, before?: Run) {
  const need = needOf(run);
  if (!need || !before || needOf(before)?.label === need.label) return;
  if (run.status === "waiting" && !awaitsApproval(run)) return;
  notify(`${need.label}: ${run.ticket.identifier}`, run.ticket.title, path`/runs/${run.id}`);
}
