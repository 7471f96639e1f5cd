import { ChevronRight, FolderGit2, Plus, Trash2 } from "lucide-preact";
import { path } from "../../core/api";
import { host } from "../../core/live";
import { navigate } from "../../core/router";
import { saveSettings } from "../../core/settings";
import type { FormField, SettingsForm } from "../../shapes";
import { Button } from "../../ui/controls";
import { Ask, showDialog } from "../../ui/dialog";
import { Card, Empty } from "../../ui/layout";
import { showAddRepository } from "./add-repository";
import { CheckBadge, CheckCard, useChecks } from "./check";
import { SettingsCard } from "./form";
import type { Values } from "./values";

export function Repositories({ form, item }: { form: SettingsForm; item?: string }) {
  const { repos } = host.value.config;
  const checkOf = useChecks();
  if (item && Object.hasOwn(repos, item)) {
    const aside = (
      <Button icon={Trash2} onClick={() => showRemove(item)}>
        Remove
      </Button>
    );
    return (
      <>
        <CheckCard name={item} check={checkOf(item)} />
        <SettingsCard key={item} title={item} at={["repos", item]} fields={form.sections.repos ?? []} aside={aside} />
        <SettingsCard
          key={`${item} commits`}
          title="Commits here"
          at={["repos", item, "commits"]}
          fields={overrides(form)}
        />
      </>
    );
  }
  const add = (
    <Button icon={Plus} onClick={() => showAddRepository()}>
      Add a repository
    </Button>
  );
  return (
    <Card title="Repositories" aside={add}>
      {Object.entries(repos).map(([key, { remote }]) => (
        <a key={key} class="row" href={path`/settings/repositories/${key}`}>
          <FolderGit2 class="muted" />
          <span class="title">{key}</span>
          <span class="muted grow clip">{remote}</span>
          <CheckBadge check={checkOf(key)} />
          <ChevronRight class="muted" />
        </a>
      ))}
      {!Object.keys(repos).length && (
        <Empty icon={FolderGit2} title="No repositories yet">
          <p>Tasks and tickets need one to run in.</p>
        </Empty>
      )}
    </Card>
  );
}

/** The fields of `commits` for one repository, where an empty one inherits the general setting. */
function overrides(form: SettingsForm): FormField[] {
  const general = host.value.config.commits as unknown as Values;
  return (form.sections.commits ?? []).map((field) => ({
    ...field,
    default: general[field.key] as FormField["default"],
    options: field.kind === "choice" ? ["", ...field.options] : field.options,
  }));
}

function showRemove(key: string) {
  const remove = async () => {
    await saveSettings({ repos: { [key]: null } });
    navigate("/settings/repositories");
  };
  showDialog(
    <Ask title={`Remove ${key}?`} verb="Remove" isDangerous onConfirm={remove}>
      <p class="muted">Only its settings go. The repository itself, and its runs, stay.</p>
    </Ask>,
  );
}
