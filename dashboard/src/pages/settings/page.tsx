import { LogOut } from "lucide-preact";
import type { ComponentType } from "preact";
import { sentence } from "../../core/format";
import { useFetch } from "../../core/hooks";
import type { SettingsForm } from "../../shapes";
import { askToSignOut } from "../../shell/sign-out";
import { Button } from "../../ui/controls";
import { Await, Header, Scroller, Tabs } from "../../ui/layout";
import { Audit } from "../team/audit";
import { Team } from "../team/people";
import { Connectors } from "./connectors";
import { SettingsCard } from "./form";
import { Memories } from "./memories";
import { Notices } from "./notices";
import { Repositories } from "./repositories";
import { ADVANCED, SETTINGS_PAGES, type SettingsPage } from "./tabs";
import { Tokens } from "./tokens";

/** What a page shows above its sections, by its id. */
const TOPS: Record<string, ComponentType<{ form: SettingsForm; item?: string }>> = {
  connectors: Connectors,
  repositories: Repositories,
  memories: Memories,
  notices: Notices,
  team: Team,
  audit: Audit,
  tokens: Tokens,
};

/** The last page also takes any section that no page names. */
function sectionsOf(page: SettingsPage, form: SettingsForm): [string, string][] {
  const isPlaced = (key: string) =>
    ["repos", "forges"].includes(key) || SETTINGS_PAGES.some(({ sections }) => key in sections);
  const unplaced = page === ADVANCED ? Object.keys(form.sections).filter((key) => !isPlaced(key)) : [];
  return [...Object.entries(page.sections), ...unplaced.map((key): [string, string] => [key, sentence(key)])];
}

/** A list of secrets cannot be edited as text, so it has a card of its own. */
const fieldsOf = (form: SettingsForm, key: string) =>
  form.sections[key]?.filter(({ kind }) => kind !== "secrets") ?? [];

export function Settings({ name, item }: { name?: string; item?: string }) {
  const page = SETTINGS_PAGES.find(({ id }) => id === (name || "connectors")) ?? ADVANCED;
  const Top = TOPS[page.id];
  const described = useFetch<SettingsForm>("/api/dashboard/settings-form");
  const tabs = SETTINGS_PAGES.map(({ id, name }) => ({ name, href: `/settings/${id}`, isCurrent: id === page.id }));
  return (
    <>
      <Header title="Settings">
        {/* There, the sidebar has no room for it. */}
        <span class="on-phone">
          <Button icon={LogOut} onClick={askToSignOut}>
            Sign out
          </Button>
        </span>
      </Header>
      <Tabs label="Settings" tabs={tabs} />
      <Scroller key={page.id} label={page.name}>
        <Await what={described}>
          {(form) => (
            <div class="column stack readable">
              {Top && <Top form={form} item={item} />}
              {sectionsOf(page, form).map(([key, title]) => (
                <SettingsCard key={key} title={title} at={key ? [key] : []} fields={fieldsOf(form, key)} />
              ))}
            </div>
          )}
        </Await>
      </Scroller>
    </>
  );
}
