// The first steps. Each is ticked only once the host has checked it.
import { Check, Play } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { plural } from "../core/format";
import { useFetch } from "../core/hooks";
import { health, host } from "../core/live";
import { navigate } from "../core/router";
import type { SettingsForm } from "../shapes";
import { showNewTask } from "../shell/new-task";
import { Button } from "../ui/controls";
import { Sentence } from "../ui/text";
import { hideChecklist, startSample } from "./first-launch";
import { showAddRepository } from "./settings/add-repository";
import { CheckLine, isSound, useChecks } from "./settings/check";
import type { Connections } from "./settings/sign-ins";

export function Checklist() {
  const { config, workers } = host.value;
  const repos = Object.keys(config.repos);
  const { command } = config.agent;
  const connected = workers.filter((worker) => worker.connection === "online");
  const online = connected.length;
  const accounts = useFetch<Connections>("/api/connect", config).data;
  const connectors = useFetch<SettingsForm>("/api/dashboard/settings-form").data?.agentConnectors ?? {};
  const agent = Object.keys(connectors).find((name) => command.split("/").at(-1)?.startsWith(name));
  const account = agent ? accounts?.[connectors[agent] as keyof Connections] : undefined;
  const isInstalled = connected.some((worker) => worker.capabilities?.agentCommands.includes(command));
  const lacksAccount = !!agent && account?.state !== "connected";
  const lacks = [
    online > 0 && !isInstalled && `No worker has \`${command}\`; install it on one.`,
    lacksAccount && (account?.error ?? `Connect an API key for \`${command}\`. It never enters the sandbox.`),
    !agent && !config.agent.args.length && `Give \`${command}\` its arguments.`,
    !online && "It is looked for once a worker is online.",
  ].filter(Boolean);
  const checkOf = useChecks();
  const noSandbox = health.value?.hostExecution.detail ?? "Waiting for this machine's worker to start.";
  return (
    <section class="welcome stack" aria-label="Getting started">
      <div>
        <h2>From a ticket to a checked pull request</h2>
        <p class="muted">
          An agent does the work in a sandbox. Then brevi runs your checks on it, and shows the proof.
        </p>
      </div>
      <div class="card sample">
        <div class="grow">
          <h3>See a real run first</h3>
          <p class="muted">A script stands in for the agent, so it needs no account.</p>
        </div>
        <Button kind="primary" icon={Play} onClick={startSample}>
          Run the sample
        </Button>
      </div>
      <ol class="card checklist">
        <Item name="A sandbox" isDone={online > 0} text={online ? `${plural(online, "worker")} online.` : noSandbox}>
          <Button onClick={() => navigate("/workers")}>Add a worker</Button>
        </Item>
        <Item name="An agent" isDone={!lacks.length} text={lacks.join(" ") || `Runs use \`${command}\`.`}>
          {lacksAccount ? (
            <Button onClick={() => navigate("/settings/connectors")}>Connect</Button>
          ) : (
            <Button onClick={() => navigate("/settings/agent")}>Choose the agent</Button>
          )}
        </Item>
        <Item
          name="A repository"
          isDone={repos.some((name) => isSound(checkOf(name)))}
          text={repos.length ? "" : "On a forge, at any git URL, or on this machine."}
          details={repos.map((name) => <CheckLine key={name} name={name} check={checkOf(name)} />)}
        >
          <Button onClick={() => showAddRepository()}>Add a repository</Button>
        </Item>
        <Item name="A first task" isDone={false} text="Start small: a bug with a failing test is ideal.">
          <Button onClick={showNewTask}>Write a task</Button>
        </Item>
      </ol>
      <div class="actions">
        <Button kind="quiet" onClick={hideChecklist}>
          Hide this checklist
        </Button>
      </div>
    </section>
  );
}

function Item({
  name,
  text,
  details,
  isDone,
  children,
}: {
  name: string;
  text: string;
  details?: ComponentChildren;
  isDone: boolean;
  children: ComponentChildren;
}) {
  return (
    <li class={isDone ? "item done" : "item"}>
      <span class="tick">{isDone && <Check role="img" aria-label="Done" />}</span>
      <div class="grow">
        <h3>{name}</h3>
        <p class="muted">
          <Sentence text={text} />
        </p>
        {details}
      </div>
      {!isDone && children}
    </li>
  );
}
