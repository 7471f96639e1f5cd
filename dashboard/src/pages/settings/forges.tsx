// The entries of `forges`: adding one, its settings, and removing it.
import { Plus, Trash2 } from "lucide-preact";
import { draft } from "../../core/drafts";
import { useFetch } from "../../core/hooks";
import { host } from "../../core/live";
import { saveSettings } from "../../core/settings";
import type { SettingsForm } from "../../shapes";
import { Button } from "../../ui/controls";
import { Ask, showDialog } from "../../ui/dialog";
import { SettingsCard } from "./form";
import { connect } from "./sign-ins";

export function AddForgeButton() {
  return (
    <Button icon={Plus} onClick={() => showDialog(<AddForge />)}>
      Add a forge
    </Button>
  );
}

export function ForgeSettings({ form }: { form: SettingsForm }) {
  return (
    <>
      {Object.keys(host.value.config.forges).map((name) => (
        <SettingsCard
          key={name}
          title={`Forge: ${name}`}
          at={["forges", name]}
          fields={(form.sections.forges ?? []).map((field) => ({ ...field, help: field.help.replace("NAME", name) }))}
          aside={
            <Button icon={Trash2} onClick={() => showRemove(name)}>
              Remove
            </Button>
          }
        />
      ))}
    </>
  );
}

function AddForge() {
  const kinds = useFetch<Record<string, string>>("/api/forge-kinds").data ?? {};
  const chosen = draft("forge-kind", ""); // its options come too late for the dialog's own draft
  const kind = chosen.value || (Object.keys(kinds)[0] ?? "");
  const add = async (values: FormData) => {
    const name = String(values.get("name")).trim().toLowerCase() || kind;
    if (Object.hasOwn(host.value.config.forges, name)) throw new Error(`There is already a forge named ${name}.`);
    await saveSettings({ forges: { [name]: { kind, url: String(values.get("url")) } } });
    chosen.clear();
    await connect({ name, title: name, requestKey: `${name}Token` });
  };
  return (
    <Ask title="Add a forge" verb="Add" keptAs="forge" onConfirm={add}>
      <label class="labelled">
        Kind
        <select value={kind} onInput={(event) => chosen.set(event.currentTarget.value)}>
          {Object.entries(kinds).map(([value, title]) => (
            <option key={value} value={value}>
              {title}
            </option>
          ))}
        </select>
      </label>
      <label class="labelled">
        URL
        <input name="url" type="url" placeholder="https://git.example.com" required autocomplete="off" />
      </label>
      <label class="labelled">
        Name in brevi
        <input name="name" placeholder={kind} autocomplete="off" />
      </label>
    </Ask>
  );
}

function showRemove(name: string) {
  showDialog(
    <Ask
      title={`Remove ${name}?`}
      verb="Remove"
      isDangerous
      onConfirm={() => saveSettings({ forges: { [name]: null } })}
    >
      <p class="muted">brevi forgets its token. Its repositories stay, and get branches instead of pull requests.</p>
    </Ask>,
  );
}
