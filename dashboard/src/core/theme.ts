import { effect, signal } from "@preact/signals";

const KEY = "brevi.theme";
export const THEMES = ["system", "light", "dark"] as const;
export const theme = signal(THEMES.find((each) => each === localStorage.getItem(KEY)) ?? "system");

effect(() => {
  document.documentElement.dataset.theme = theme.value;
  localStorage.setItem(KEY, theme.value);
});
