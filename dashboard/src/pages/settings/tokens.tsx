import { KeyRound, Plus } from "lucide-preact";
import { get, path, postUntilAnswered, request } from "../../core/api";
import { useFetch } from "../../core/hooks";
import { host } from "../../core/live";
import { signInWays } from "../../core/me";
import type { IssuedToken, SettingsForm, Token } from "../../shapes";
import { Button, Copyable } from "../../ui/controls";
import { Ask, showDialog, Tell } from "../../ui/dialog";
import { Await, Badge, Card, Empty } from "../../ui/layout";
import { Ago, Sentence } from "../../ui/text";

const USUAL_SCOPES = ["tasks:read", "tasks:write", "runs:read"];

type Scope = Token["scopes"][number];

const SCOPE_MEANINGS: Record<Scope, string> = {
  "tasks:read": "See tasks",
  "tasks:write": "File and edit tasks, which start runs and spend money",
  "tasks:override": "Also choose a task's base, checks, agent and model",
  "runs:read": "See runs, with their output, changes and files",
  "runs:write": "Cancel, retry, steer and follow up runs, and approve plans",
  "runs:approve": "Also accept a change that weakens the checks or edits CI",
  "workers:read": "See the workers",
  "repos:read": "See which repositories there are",
  "events:read": "Follow the timeline of events",
  "webhooks:read": "See its own webhooks and their deliveries",
  "webhooks:write": "Have events sent to an address of its choice",
  "metrics:read": "Read the metrics, as Prometheus does",
};

const revokeToken = (id: string) => request("DELETE", path`/api/v1/tokens/${id}`);

/** The host shows a secret only once, so a token whose answer was lost is revoked, and made again. */
async function issue(wanted: object): Promise<IssuedToken> {
  const issued = await postUntilAnswered<IssuedToken>("/api/v1/tokens", wanted);
  if (issued.token) return issued;
  await revokeToken(issued.id);
  return issue(wanted);
}

async function readAll(address: string, cursor = ""): Promise<Token[]> {
  const page = await get<{ items: Token[]; next_cursor?: string }>(address + (cursor && path`&cursor=${cursor}`));
  return [...page.items, ...(page.next_cursor ? await readAll(address, page.next_cursor) : [])];
}

export function Tokens({ form }: { form: SettingsForm }) {
  const tokens = useFetch("/api/v1/tokens?view=full", undefined, readAll);
  const add = (
    <Button icon={Plus} onClick={() => showCreate(form.scopes as Scope[], tokens.reload)}>
      New token
    </Button>
  );
  const show = (all: Token[]) =>
    all.length ? (
      all.map((token) => <TokenRow key={token.id} token={token} reload={tokens.reload} />)
    ) : (
      <Empty icon={KeyRound} title="No tokens yet">
        <p>With one, a script or another agent can hand tasks to brevi through /api/v1.</p>
      </Empty>
    );
  return (
    <Card title="API tokens" aside={add}>
      <Await what={tokens}>{show}</Await>
    </Card>
  );
}

/** A person's tokens, for the command line on their own machine. */
export function OwnTokens({ personId }: { personId: string }) {
  const tokens = useFetch("/api/v1/tokens?view=full", undefined, readAll);
  const add = (
    <Button icon={Plus} onClick={() => showCreateOwn(tokens.reload)}>
      New token
    </Button>
  );
  const show = (all: Token[]) => {
    const own = all.filter((token) => token.user_id === personId);
    if (!own.length) return <p class="muted padded">With one, the brevi command on your machine works on this host.</p>;
    return own.map((token) => <TokenRow key={token.id} token={token} reload={tokens.reload} />);
  };
  return (
    <Card title="Your tokens" aside={add}>
      <Await what={tokens}>{show}</Await>
    </Card>
  );
}

function TokenRow({ token, reload }: { token: Token; reload: () => unknown }) {
  const { id, name, machine, scopes, last_used_at: usedAt } = token;
  const revoke = () => revokeToken(id).then(reload);
  const confirm = () => showDialog(<Ask title={`Revoke ${name}?`} verb="Revoke" isDangerous onConfirm={revoke} />);
  return (
    <div class="item">
      <div class="grow">
        <h3>{machine ? `${name} on ${machine}` : name}</h3>
        <p class="line wrap">
          {token.user && <span class="muted">{token.follows_role ? `Acts as ${token.user}` : `${token.user}'s`}</span>}
          {(token.follows_role ? [] : scopes).map((scope) => (
            <span key={scope} title={SCOPE_MEANINGS[scope]}>
              <Badge>{scope}</Badge>
            </span>
          ))}
        </p>
      </div>
      <span class="muted">
        {usedAt ? (
          <>
            Used <Ago at={usedAt} />
          </>
        ) : (
          "Never used"
        )}
      </span>
      <Button onClick={confirm}>Revoke</Button>
    </div>
  );
}

function showCreateOwn(reload: () => unknown) {
  const create = async (values: FormData) => {
    const { token } = await issue({ name: values.get("name") }).finally(reload);
    showDialog(
      <Tell title="Copy the token now">
        <p class="muted">It may do all that you may, and cannot be shown again. Put this in your shell:</p>
        <Copyable text={`export BREVI_REMOTE=${location.origin} BREVI_REMOTE_TOKEN=${token}`} />
      </Tell>,
    );
  };
  showDialog(
    <Ask title="New token" verb="Create" keptAs="own-token" onConfirm={create}>
      <label class="labelled">
        Name <input name="name" placeholder="Such as laptop" required />
      </label>
    </Ask>,
  );
}

function showCreate(scopes: Scope[], reload: () => unknown) {
  const create = async (values: FormData) => {
    if (!values.has("scope")) throw new Error("Tick at least one scope.");
    const wanted = { name: values.get("name"), machine: values.get("machine") || null, scopes: values.getAll("scope") };
    showDialog(<Issued {...(await issue(wanted).finally(reload))} />);
  };
  showDialog(
    <Ask title="New token" verb="Create" keptAs="token" onConfirm={create}>
      <label class="labelled">
        Name <input name="name" placeholder="The agent or script that will hold it" required />
      </label>
      <label class="labelled">
        Machine <input name="machine" placeholder="Optional" />
      </label>
      <fieldset class="scopes">
        <legend>Scopes</legend>
        {scopes.map((scope) => (
          <label key={scope}>
            <input type="checkbox" name="scope" value={scope} defaultChecked={USUAL_SCOPES.includes(scope)} />
            <code>{scope}</code>
            <span class="muted small">{SCOPE_MEANINGS[scope]}</span>
          </label>
        ))}
      </fieldset>
    </Ask>,
  );
}

/** A new token, with all else that its holder needs to reach this host. */
function Issued({ token, listener }: IssuedToken) {
  const isSet = !!host.value.config.api.host;
  return (
    <Tell title="Copy the token now">
      <p class="muted">brevi keeps only its hash, so it cannot be shown again. It is sent as a bearer token.</p>
      <Copyable text={token ?? ""} />
      <h3>URL</h3>
      <Copyable text={`${listener?.url ?? location.origin}/api/v1`} />
      {!listener && !signInWays.value && (
        <p class="muted">
          Only this machine can reach it. For others,{" "}
          {isSet ? "restart the host" : "fill in “Listen on” on this page, and restart the host"}.
        </p>
      )}
      {listener?.public_key_pin && (
        <>
          <h3>Pin</h3>
          <Copyable text={listener.public_key_pin} />
          <p class="muted">
            <Sentence text="The host signed its own certificate. Give this to `curl -k --pinnedpubkey`." />
          </p>
        </>
      )}
    </Tell>
  );
}
