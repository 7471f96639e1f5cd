// The ways to connect an account: discovery, a device code, a redirect, or a pasted key.
import { useEffect, useState } from "preact/hooks";
import { call, post } from "../../core/api";
import { host } from "../../core/live";
import { saveSettings } from "../../core/settings";
import type {
  Connected,
  ConnectorInfo,
  CredentialsUpdated,
  DevicePrompt,
  Manual,
  ModelStatus,
  Redirect,
  SetupField,
  SignInProgress,
} from "../../shapes";
import { Copyable, Problem } from "../../ui/controls";
import { Ask, closeDialog, dialog, showDialog, Tell } from "../../ui/dialog";
import { StateIcon } from "../../ui/status";
import { External, Sentence } from "../../ui/text";
import { toast } from "../../ui/toasts";
import { awaitSignIn } from "./sign-in-waits";

/** GET /api/connect: the status of each connector, by its name. */
export type Connections = Record<string, ModelStatus>;

type Provider = Pick<ConnectorInfo, "name" | "title" | "requestKey" | "keyPrompt"> & { setupFields?: SetupField[] };

export async function connect(provider: Provider) {
  const answer = await post<Connected | DevicePrompt | Redirect | Manual>(`/api/connect/${provider.name}`);
  if (answer.status === "connected") toast(answer.detail);
  else if (answer.status === "manual") showPasteKey(provider, answer.reason);
  else showDialog(<Elsewhere provider={provider} prompt={answer} />);
}

async function saveKey({ name, requestKey = "" }: Provider, key: string) {
  const { results } = await call<CredentialsUpdated>("PUT", "/api/settings/credentials", { [requestKey]: key });
  if (!results[name]?.ok) throw new Error(results[name]?.detail);
  toast(results[name].detail);
}

/** Saves the settings that must come before a key, such as a site's address. */
async function saveSetup({ name, setupFields = [] }: Provider, values: FormData) {
  const entries = setupFields.map(({ key, isList }) => {
    const text = String(values.get(`setup-${key}`));
    return [key, isList ? text.split(/[\s,]+/).filter(Boolean) : text];
  });
  if (entries.length) await saveSettings({ [name]: Object.fromEntries(entries) });
}

function SetupInputs({ provider: { name, setupFields = [] } }: { provider: Provider }) {
  const config = host.peek().config as unknown as Record<string, Record<string, string | string[]>>;
  return (
    <>
      {setupFields.map(({ key, label, example }) => (
        <label key={key} class="labelled">
          {label}
          <input
            name={`setup-${key}`}
            defaultValue={[config[name]?.[key] ?? ""].flat().join(", ")}
            placeholder={example}
            required
            autocomplete="off"
          />
        </label>
      ))}
    </>
  );
}

export function showPasteKey(provider: Provider, reason = "It is saved only once the provider has accepted it.") {
  const label = provider.setupFields?.length ? provider.keyPrompt : undefined; // a lone field needs none
  showDialog(
    <Ask
      title={`Connect ${provider.title}`}
      verb="Save the key"
      keptAs={provider.setupFields?.length ? `connect.${provider.name}` : undefined}
      onConfirm={async (values) => {
        await saveSetup(provider, values);
        await saveKey(provider, String(values.get("key")));
      }}
    >
      <p class="muted">
        <Sentence text={reason} />
      </p>
      <SetupInputs provider={provider} />
      <label class="labelled">
        {label}
        <input
          name="key"
          type="password"
          aria-label={label ?? "Key"}
          placeholder="Paste a key"
          required
          autocomplete="off"
        />
      </label>
    </Ask>,
  );
}

export function showDisconnect(provider: Provider) {
  showDialog(
    <Ask title={`Disconnect ${provider.title}?`} verb="Disconnect" isDangerous onConfirm={() => saveKey(provider, "")}>
      <p class="muted">brevi forgets the credential. Work that needs it waits until you connect again.</p>
    </Ask>,
  );
}

interface ElsewhereProps {
  provider: Provider;
  prompt: DevicePrompt | Redirect;
  task?: string;
  pollPath?: string;
}

/** The person signs in on the provider's site, while this asks the host how it went. */
export function Elsewhere({ provider, prompt, task = "and allow access.", pollPath }: ElsewhereProps) {
  const [progress, setProgress] = useState<SignInProgress>({ status: "pending" });
  const isDevice = prompt.status === "device";
  useEffect(() => {
    const opened = dialog.value;
    const ms = 1000 * (isDevice ? Math.max(prompt.interval, 1) : 1);
    const address = pollPath ?? `/api/connect/${provider.name}/poll`;
    awaitSignIn({ address, title: provider.title, ms }, (news) => {
      if (dialog.value !== opened) return false;
      setProgress(news);
      if (news.status === "connected") closeDialog();
      return true;
    });
  }, []);
  return (
    <Tell title={`Connect ${provider.title}`}>
      <p>
        <External href={isDevice ? prompt.verificationUri : prompt.url}>Open {provider.title}</External>{" "}
        {isDevice ? "and enter this code." : task}
      </p>
      {isDevice && <Copyable text={prompt.userCode} />}
      {progress.status === "pending" && progress.detail && (
        <p>
          <Sentence text={progress.detail} />
        </p>
      )}
      {progress.status === "error" ? (
        <Problem text={progress.detail} />
      ) : (
        <p class="line muted">
          <StateIcon state="running" label="Waiting" />
          Waiting for {provider.title}…
        </p>
      )}
    </Tell>
  );
}
