import { ChartColumn, GitPullRequest, Inbox, List, Server, Settings } from "lucide-preact";

/** The pages, each with the key that follows G to reach it. */
export const PLACES = [
  { name: "Home", href: "/", key: "h", icon: Inbox },
  { name: "Runs", href: "/runs", key: "r", icon: List },
  { name: "Pull requests", href: "/pulls", key: "p", icon: GitPullRequest },
  { name: "Workers", href: "/workers", key: "w", icon: Server },
  { name: "Usage", href: "/usage", key: "u", icon: ChartColumn },
  { name: "Settings", href: "/settings", key: "s", icon: Settings },
];

export const MODIFIER = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";
