import type { SettingsUpdated } from "../shapes";
import { call } from "./api";
import { host } from "./live";

export async function saveSettings(patch: object): Promise<SettingsUpdated> {
  const answer = await call<SettingsUpdated>("PUT", "/api/settings", { patch });
  // The socket brings the same a moment later; a form must not show the old value in between.
  host.value = { ...host.value, config: answer.config as never };
  return answer;
}
