// Sign-ins that wait for the person's approval on another site. One ends only when the host is asked how it stands,
// so the asking goes on after its dialog is closed, and after a reload.
import { signal } from "@preact/signals";
import { messageOf, post, Unanswered } from "../../core/api";
import type { SignInProgress } from "../../shapes";
import { toast } from "../../ui/toasts";

const STORED = "brevi.sign-ins";

interface Wait {
  /** Where to ask. */
  address: string;
  title: string;
  ms: number;
}

const waits = signal<Wait[]>([]);

export const isAwaited = (connector: string) =>
  waits.value.some(({ address }) => address === `/api/connect/${connector}/poll`);

function keep(remaining: Wait[]) {
  waits.value = remaining;
  sessionStorage.setItem(STORED, JSON.stringify(remaining));
}

/** Asks until it has ended, or another at its address has taken its place. `show` answers whether anyone saw the news. */
export async function awaitSignIn(wait: Wait, show = (_: SignInProgress) => false) {
  keep([...waits.value.filter(({ address }) => address !== wait.address), wait]);
  let news: SignInProgress = { status: "pending" };
  let wasSeen = false;
  while (news.status === "pending") {
    await new Promise((resume) => setTimeout(resume, wait.ms));
    if (!waits.value.includes(wait)) return;
    news = await post<SignInProgress>(wait.address).catch((error) =>
      error instanceof Unanswered ? { status: "pending" } : { status: "error", detail: messageOf(error) },
    );
    wasSeen = show(news);
  }
  keep(waits.value.filter((each) => each !== wait));
  if (news.status === "connected") toast(news.detail ?? "Connected");
  else if (!wasSeen) toast(`${wait.title}: ${news.detail}`, true);
}

for (const wait of JSON.parse(sessionStorage.getItem(STORED) ?? "[]")) awaitSignIn(wait);
