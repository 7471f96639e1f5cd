import { Bot, Cloud, GitPullRequest, type LucideIcon, SquareKanban } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { post } from "../../core/api";
import { useFetch, useInterval } from "../../core/hooks";
import { host } from "../../core/live";
import type { ModelStatus, R2ConnectResponse, R2Status } from "../../shapes";
import { Button } from "../../ui/controls";
import { Await, Badge, Card } from "../../ui/layout";
import { Sentence } from "../../ui/text";
import { type Connections, connect, type Provider, showDisconnect, showPasteKey } from "./sign-ins";

const LOGIN_POLL_MS = 2000;

const AGENTS: Provider[] = [
  { id: "anthropic", name: "Claude", field: "anthropicApiKey", about: "Uses Claude Code's login here, or an API key." },
  { id: "codex", name: "Codex", field: "codexApiKey", about: "Works on tasks, or reviews Claude's work." },
  { id: "grok", name: "Grok", field: "xaiApiKey", about: "Uses Grok's login here, or an API key." },
];
const GITHUB: Provider = {
  id: "github",
  name: "GitHub",
  field: "githubToken",
  about: "Pull requests, and issues as tickets.",
};
const LINEAR: Provider = {
  id: "linear",
  name: "Linear",
  field: "linearApiKey",
  about: "Labelled tickets become runs.",
};

export function Connectors() {
  const { config, githubStatus, linearStatus } = host.value;
  return (
    <Await what={useFetch<Connections>("/api/connect", config)}>
      {(statuses) => (
        <>
          <Card title="Agents">
            {AGENTS.map((provider) => (
              <Connector key={provider.id} icon={Bot} provider={provider} status={statuses[provider.id]} />
            ))}
          </Card>
          <Card title="Services">
            <Connector icon={GitPullRequest} provider={GITHUB} status={githubStatus} />
            <Connector icon={SquareKanban} provider={LINEAR} status={linearStatus} />
            <R2 />
          </Card>
        </>
      )}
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
      <div class="line">{children}</div>
    </section>
  );
}

const BADGES = {
  disconnected: null,
  connected: <Badge tone="good">Connected</Badge>,
  "auth-error": <Badge tone="bad">Needs a new login</Badge>,
  "refresh-failing": <Badge tone="warn">Retrying</Badge>,
};

function Connector({ icon, provider, status }: { icon: LucideIcon; provider: Provider; status: ModelStatus }) {
  const { state, error, source } = status;
  return (
    <Row
      icon={icon}
      name={provider.name}
      badge={BADGES[state]}
      text={error ?? (source ? `From ${source}.` : provider.about)}
    >
      <Button kind="quiet" onClick={() => showPasteKey(provider)}>
        Paste a key
      </Button>
      {state !== "disconnected" && <Button onClick={() => showDisconnect(provider)}>Disconnect</Button>}
      {state !== "connected" && <Button onClick={() => connect(provider)}>Connect</Button>}
    </Row>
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
  const about = "Shows screenshots and recordings in pull requests. It needs `wrangler`.";
  const text = r2?.ready
    ? `Evidence goes to \`${r2.bucket}\`.`
    : (error ?? r2?.error ?? answer?.reason ?? answer?.detail ?? about);
  return (
    <Row icon={Cloud} name="Cloudflare R2" badge={r2?.ready && BADGES.connected} text={text}>
      {!r2?.ready && <Button onClick={start}>Connect</Button>}
    </Row>
  );
}
