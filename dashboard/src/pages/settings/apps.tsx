// A forge's App: creating one in the browser, giving one that exists, and forgetting it.
import { call, post } from "../../core/api";
import type { Connected, ConnectorInfo, Redirect } from "../../shapes";
import { Ask, showDialog } from "../../ui/dialog";
import { toast } from "../../ui/toasts";
import { Elsewhere } from "./sign-ins";

const pathOf = ({ name }: ConnectorInfo) => `/api/connect/${name}/app`;

export function showCreateApp(provider: ConnectorInfo) {
  const start = async (values: FormData) => {
    const prompt = await post<Redirect>(pathOf(provider), { organization: values.get("organization") });
    showDialog(
      <Elsewhere
        provider={provider}
        prompt={prompt}
        task="to create the App, and install it on your repositories."
        pollPath={`${pathOf(provider)}/poll`}
      />,
    );
  };
  showDialog(
    <Ask title={`Create a ${provider.title} App`} verb="Continue" keptAs="new-app" onConfirm={start}>
      <p class="muted">The App must belong to the owner of your repositories.</p>
      <label class="labelled">
        Organisation
        <input name="organization" placeholder="Empty for your own account" pattern="[\w\-]*" autocomplete="off" />
      </label>
    </Ask>,
  );
}

export function showExistingApp(provider: ConnectorInfo) {
  const save = async (values: FormData) => {
    const app = { appId: values.get("id"), privateKey: await (values.get("key") as File).text() };
    toast((await call<Connected>("PUT", pathOf(provider), app)).detail);
  };
  showDialog(
    <Ask title={`Use an existing ${provider.title} App`} verb="Save the App" keptAs="app" onConfirm={save}>
      <label class="labelled">
        App ID
        <input name="id" defaultValue={provider.appId} required autocomplete="off" />
      </label>
      <label class="labelled">
        Private key
        <input name="key" type="file" accept=".pem" required />
      </label>
    </Ask>,
  );
}

export function showForgetApp(provider: ConnectorInfo) {
  const forget = async () => toast((await call<Connected>("DELETE", pathOf(provider))).detail);
  showDialog(
    <Ask title={`Disconnect the ${provider.title} App?`} verb="Disconnect" isDangerous onConfirm={forget}>
      <p class="muted">brevi forgets its key, and works with your own token if it has one.</p>
    </Ask>,
  );
}
