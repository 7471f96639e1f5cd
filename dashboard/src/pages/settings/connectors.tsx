import { AppWindow, Bot, Cloud, GitPullRequest, type LucideIcon, SquareKanban } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { post } from "../../core/api";
import { statusOf, useConnectors } from "../../core/connectors";
import { useFetch, useInterval } from "../../core/hooks";
import { host } from "../../core/live";
import type { ConnectorInfo, ModelStatus, R2ConnectResponse, R2Status, SettingsForm } from "../../shapes";
import { Button } from "../../ui/controls";
import { Await, Badge, Card } from "../../ui/layout";
import { Sentence } from "../../ui/text";
import { showCreateApp, showExistingApp, showForgetApp } from "./apps";
import { AddForgeButton, ForgeSettings } from "./forges";
import { isAwaited } from "./sign-in-waits";
import { type Connections, connect, showDisconnect, showPasteKey } from "./sign-ins";
import { showSubscription } from "./subscription";

const LOGIN_POLL_MS = 2000;

const ABOUT_AGENTS: Record<string, string> = {
  anthropic: "An API key, a gateway, Bedrock or Vertex.",
  codex: "Works on tasks, or reviews Claude's work.",
  grok: "Uses Grok's login here, or an API key.",
};

function about({ name, roles, url, appId }: ConnectorInfo) {
  if (appId) return "Your own token, for your reviews and merges from this dashboard.";
  if (roles.includes("model")) return ABOUT_AGENTS[name] ?? "A login for its models.";
  if (!roles.includes("forge")) return "Labelled tickets become runs.";
  return `Pull requests, and issues as tickets${url ? `, on \`${url}\`` : ""}.`;
}

export function Connectors({ form }: { form: SettingsForm }) {
  const logins = useFetch<Connections>("/api/connect", host.value.config);
  return (
    <Await what={useConnectors()}>
      {(offered) => {
        const agents = offered.filter(({ roles }) => roles.includes("model"));
        const forges = offered.filter(({ roles }) => roles.includes("forge"));
        const trackers = offered.filter((each) => each.roles.includes("tracker") && !forges.includes(each));
        return (
          <>
            <Await what={logins}>
              {(statuses) => (
                <Card title="Agents">
                  {agents.map((each) => (
                    <Connector key={each.name} icon={Bot} provider={each} status={statuses[each.name]} />
                  ))}
                </Card>
              )}
            </Await>
            <Card title="Services" aside={<AddForgeButton />}>
              {forges.map((each) => (
                <Forge key={each.name} provider={each} />
              ))}
              {trackers.map((each) => (
                <Connector key={each.name} icon={SquareKanban} provider={each} status={statusOf(each.name)} />
              ))}
              <R2 />
            </Card>
            <ForgeSettings form={form} />
          </>
        );
      }}
    </Await>
  );
}

interface RowProps {
  icon: LucideIcon;
  name: string;
  badge: ComponentChildren;
  text: string;
  children: ComponentChildren;
}

function Row({ icon: Icon, name, badge, text, children }: RowProps) {
  return (
    <section class="item" aria-label={name}>
      <span class="tile">
        <Icon />
      </span>
      <div class="grow">
        <div class="line">
          <h3>{name}</h3>
          {badge}
        </div>
        <p class="muted">
          <Sentence text={text} />
        </p>
      </div>
      <div class="line actions wrap">{children}</div>
    </section>
  );
}

const BADGES = {
  disconnected: null,
  connected: <Badge tone="good">Connected</Badge>,
  "auth-error": <Badge tone="bad">Needs a new login</Badge>,
  "refresh-failing": <Badge tone="warn">Retrying</Badge>,
};

function Connector({ icon, provider, status }: { icon: LucideIcon; provider: ConnectorInfo; status?: ModelStatus }) {
  const { state = "disconnected", error, source } = status ?? {};
  return (
    <Row
      icon={icon}
      name={provider.title}
      badge={isAwaited(provider.name) ? <Badge tone="busy">Waiting for your approval</Badge> : BADGES[state]}
      text={error ?? (source ? `From ${source}.` : about(provider))}
    >
      {provider.subscriptionNotice && state !== "connected" && (
        <Button kind="quiet" onClick={() => showSubscription(provider)}>
          Use a subscription
        </Button>
      )}
      <Button kind="quiet" onClick={() => showPasteKey(provider)}>
        Paste a key
      </Button>
      {state !== "disconnected" && <Button onClick={() => showDisconnect(provider)}>Disconnect</Button>}
      {state !== "connected" && <Button onClick={() => connect(provider)}>Connect</Button>}
    </Row>
  );
}

/** While a forge has an App, its status is the App's, and the token beside that is only the operator's own. */
function Forge({ provider }: { provider: ConnectorInfo }) {
  const status = statusOf(provider.name);
  const personal: ModelStatus = { state: provider.hasPersonalToken ? "connected" : "disconnected" };
  const purpose = "Pull requests that you can approve, and short-lived tokens for workers.";
  return (
    <>
      <Connector icon={GitPullRequest} provider={provider} status={provider.appId ? personal : status} />
      {provider.hasApps && (
        <Row
          icon={AppWindow}
          name={`${provider.title} App`}
          badge={provider.appId && BADGES[status.state]}
          text={provider.appId ? (status.error ?? `brevi works as the App ${provider.appId}.`) : purpose}
        >
          <Button kind="quiet" onClick={() => showExistingApp(provider)}>
            {provider.appId ? "Change the key" : "Use an existing one"}
          </Button>
          {provider.appId ? (
            <Button onClick={() => showForgetApp(provider)}>Disconnect</Button>
          ) : (
            <Button onClick={() => showCreateApp(provider)}>Create</Button>
          )}
        </Row>
      )}
    </>
  );
}

function R2() {
  const { data: r2, error, reload } = useFetch<R2Status>("/api/connect/r2", host.value.config);
  const [answer, setAnswer] = useState<R2ConnectResponse>();
  useInterval(reload, answer?.status === "login-started" && !r2?.ready && LOGIN_POLL_MS);
  const start = async () => {
    setAnswer(await post<R2ConnectResponse>("/api/connect/r2"));
    await reload();
  };
  const purpose = "Shows screenshots and recordings in pull requests. It needs `wrangler`.";
  const text = r2?.ready
    ? `Evidence goes to \`${r2.bucket}\`.`
    : (error ?? r2?.error ?? answer?.reason ?? answer?.detail ?? purpose);
  return (
    <Row icon={Cloud} name="Cloudflare R2" badge={r2?.ready && BADGES.connected} text={text}>
      {!r2?.ready && <Button onClick={start}>Connect</Button>}
    </Row>
  );
}
