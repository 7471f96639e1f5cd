// The settings' pages. They are listed apart from their code, which the palette would otherwise have to load.

export interface SettingsPage {
  id: string;
  name: string;
  /** The sections of config.json that it shows, each with its heading. */
  sections: Record<string, string>;
}

export const ADVANCED: SettingsPage = {
  id: "advanced",
  name: "Advanced",
  sections: { server: "Dashboard", fleet: "Remote workers", connect: "OAuth apps", r2: "R2" },
};

export const SETTINGS_PAGES: SettingsPage[] = [
  { id: "connectors", name: "Connectors", sections: {} },
  { id: "repositories", name: "Repositories", sections: {} },
  { id: "agent", name: "Agent", sections: { agent: "Agent and models" } },
  { id: "commits", name: "Commits", sections: { commits: "Commits and branches" } },
  {
    id: "autopilot",
    name: "Autopilot",
    sections: { autopilot: "Keeping pull requests mergeable", train: "The train" },
  },
  { id: "budgets", name: "Budgets", sections: { budget: "Budgets", restart: "Usage limits" } },
  {
    id: "tickets",
    name: "Tickets",
    sections: {
      trigger: "Trigger",
      "": "Polling",
      linear: "Linear",
      jira: "Jira",
      github: "GitHub",
      archive: "Archiving",
    },
  },
  { id: "sandbox", name: "Sandbox", sections: { sandbox: "This machine's worker" } },
  { id: "memories", name: "Memories", sections: { memory: "Limits" } },
  { id: "notices", name: "Notices", sections: { notify: "Daily digest" } },
  { id: "team", name: "Team", sections: { team: "Address and sign-in" } },
  { id: "audit", name: "Audit", sections: {} },
  { id: "tokens", name: "API tokens", sections: { api: "Access from other machines" } },
  ADVANCED,
];
