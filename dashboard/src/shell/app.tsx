import { Compass, Unplug } from "lucide-preact";
import { useErrorBoundary } from "preact/hooks";
import { messageOf } from "../core/api";
import { failingConnectors, statusOf, useConnectors } from "../core/connectors";
import { connection, epoch, health, host } from "../core/live";
import { isAtLeast, me, signInWays } from "../core/me";
import { segments } from "../core/router";
import { Home } from "../pages/home";
import { RunList } from "../pages/runs";
import { Copyable } from "../ui/controls";
import { dialog } from "../ui/dialog";
import { Fix } from "../ui/fix";
import { Empty, Failure, Header, Notice, onDemand } from "../ui/layout";
import { Toasts } from "../ui/toasts";
import { Sidebar } from "./sidebar";
import { SignedOut } from "./signed-out";

// Only Home and the list of runs are in the first load.
const RunPage = onDemand(async () => (await import("../pages/run/page")).RunPage);
const PullPage = onDemand(async () => (await import("../pages/pulls/detail")).PullPage);
const PullList = onDemand(async () => (await import("../pages/pulls/list")).PullList);
const Workers = onDemand(async () => (await import("../pages/workers")).Workers);
const Settings = onDemand(async () => (await import("../pages/settings/page")).Settings);
const Account = onDemand(async () => (await import("../pages/team/account")).Account);
const Trains = onDemand(async () => (await import("../pages/train/page")).Trains);
const Usage = onDemand(async () => (await import("../pages/usage")).Usage);

// A link to a run is the usual way in, so its code is fetched while the browser signs in.
if (segments.value[0] === "runs" && segments.value[1]) RunPage.preload().catch(console.warn);

export function App() {
  if (connection.value === "refused") return <SignedOut />;
  if (!epoch.value) return connection.value === "lost" ? <Unreachable /> : null;
  return (
    <div class="frame">
      <Sidebar />
      <main>
        <Banners />
        <Page key={segments.value[0]} />
      </main>
      {dialog.value}
      <Toasts />
    </div>
  );
}

function Page() {
  const [fault, retry] = useErrorBoundary();
  const [page, first, second, third] = segments.value;
  if (fault) return <Failure error={messageOf(fault)} retry={retry} />;
  if (page === "") return <Home />;
  if (page === "runs") return first ? <RunPage key={first} name={first} tab={second} /> : <RunList />;
  if (page === "pulls" && first && second)
    return <PullPage key={first + second} repo={first} number={second} tab={third} />;
  if (page === "pulls") return <PullList />;
  if (page === "train") return <Trains repo={first} />;
  if (page === "workers") return <Workers />;
  if (page === "usage") return <Usage />;
  if (page === "account" && me.value.person) return <Account person={me.value.person} />;
  if (page === "settings" && !isAtLeast("admin")) return <Nowhere title="Only an admin has the settings" />;
  if (page === "settings") return <Settings name={first} item={second} />;
  return <Nowhere title="There is no such page" />;
}

function Nowhere({ title }: { title: string }) {
  return (
    <>
      <Header title="Not found" />
      <Empty icon={Compass} title={title}>
        <a class="button" href="/">
          Go home
        </a>
      </Empty>
    </>
  );
}

function Banners() {
  const { alerts } = host.value;
  return (
    <div class="banners" role="status" tabIndex={alerts.length > 1 ? 0 : undefined}>
      {connection.value === "lost" && <Notice tone="warn" text="The host is not answering. Reconnecting…" />}
      {health.value?.storageError && <Notice tone="bad" text={health.value.storageError} />}
      {alerts.map(({ id, message, cause }) => (
        <Notice key={id} tone="warn" text={message}>
          <Fix code={cause} beside={message} />
        </Notice>
      ))}
      {failingConnectors().map((name) => (
        <ConnectorBanner key={name} name={name} />
      ))}
    </div>
  );
}

function ConnectorBanner({ name }: { name: string }) {
  const { state, error } = statusOf(name);
  const title = useConnectors().data?.find((each) => each.name === name)?.title ?? name;
  const text = error?.startsWith(title) ? error : `${title}: ${error}`;
  return (
    <Notice tone={state === "auth-error" ? "bad" : "warn"} text={text}>
      {state === "auth-error" && <Fix code="login" beside={text} />}
    </Notice>
  );
}

function Unreachable() {
  return (
    <main class="alone">
      <Empty icon={Unplug} title="The host is not answering">
        <p>This page goes on by itself once it is back.</p>
        {!signInWays.value && <Copyable text="brevi serve" />}
      </Empty>
    </main>
  );
}
