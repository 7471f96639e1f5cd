// Pairing a worker, and turning on the listener without which no other machine can join.
import { useState } from "preact/hooks";
import { call, get, path, post } from "../core/api";
import { moment } from "../core/format";
import { useInterval } from "../core/hooks";
import { epoch, host } from "../core/live";
import { saveSettings } from "../core/settings";
import type { FleetListener, Pairing, WorkerView } from "../shapes";
import { Button, Copyable } from "../ui/controls";
import { Ask, showDialog, Tell } from "../ui/dialog";
import { Notice } from "../ui/layout";
import { StateIcon } from "../ui/status";

const EXPIRY_CHECK_MS = 5000;
const NEEDS_RESTART = "The listener for workers is set, and opens when the host is restarted.";

/** Goes on to `show` if other machines can join, and otherwise to what would let them. */
export async function onceListening(show: () => void) {
  if ((await get<FleetListener>("/api/workers/listener")).isOn) show();
  else showListener();
}

function showListener() {
  const { fleet } = host.value.config;
  const title = "Let other machines join";
  if (fleet.host) {
    return showDialog(
      <Tell title={title}>
        <p>{NEEDS_RESTART}</p>
      </Tell>,
    );
  }
  const turnOn = async (values: FormData) => {
    await saveSettings({ fleet: { host: values.get("address") } });
    showListener();
  };
  showDialog(
    <Ask title={title} verb="Turn it on" onConfirm={turnOn}>
      <p class="muted">
        The listener for workers is off. It uses port {fleet.port}, and admits only a worker that has a token.
      </p>
      <label class="labelled">
        Listen on <input name="address" defaultValue="0.0.0.0" required autocomplete="off" />
      </label>
      <p class="muted small">0.0.0.0 stands for every address of this machine.</p>
    </Ask>,
  );
}

export async function showPairing() {
  showDialog(<Pair pairing={await post<Pairing>("/api/workers/pair")} />);
}

/** A machine that is paired again keeps its id, and gets a new time of enrolment. */
const enrolmentOf = ({ id, enrolledAt }: WorkerView) => `${id} ${enrolledAt}`;

/** Shows the command, until the worker that it enrols has joined. */
function Pair({ pairing: { command, expiresAt, note } }: { pairing: Pairing }) {
  const { workers, config } = host.value;
  const [atStart] = useState({ epoch: epoch.value, enrolments: workers.map(enrolmentOf) });
  const [hasExpired, setExpired] = useState(false);
  useInterval(() => setExpired(Date.parse(expiresAt) < Date.now()), EXPIRY_CHECK_MS);
  const joined = workers.find((each) => !each.local && !each.poolId && !atStart.enrolments.includes(enrolmentOf(each)));
  if (joined) return <Joined worker={joined} />;
  const mayBeVoid = atStart.epoch !== epoch.value; // the host keeps its open tokens only in memory
  return (
    <Tell title="Pair a worker">
      {note && (
        <Notice tone="warn" text={config.fleet.host ? NEEDS_RESTART : "For now, only this machine can join."}>
          {!config.fleet.host && <Button onClick={showListener}>Let others join</Button>}
        </Notice>
      )}
      <p class="muted">Run this on a Linux machine that has brevi. It works once, until {moment(expiresAt)}.</p>
      <Copyable text={command} />
      {hasExpired || mayBeVoid ? (
        <Notice tone="warn" text={hasExpired ? "It has expired." : "If the host was restarted, it no longer works."}>
          <Button onClick={showPairing}>Make another</Button>
        </Notice>
      ) : (
        <p class="line muted" role="status">
          <StateIcon state="running" label="Waiting" />
          Waiting for the worker…
        </p>
      )}
    </Tell>
  );
}

/** A machine that has lost its credential cannot show which worker it was, so the person is asked. */
function Joined({ worker: { id, name, capabilities } }: { worker: WorkerView }) {
  const isTwin = (other: WorkerView) => other.id !== id && other.name === name && other.connection === "offline";
  const twin = host.value.workers.find((other) => isTwin(other) && !other.local && !other.poolId);
  const agents = capabilities?.agentCommands.join(", ");
  return (
    <Tell title="The worker has joined">
      {/* It opens by itself, so the focus must not land on a button. */}
      <p class="line" role="status" tabIndex={-1} autofocus>
        <StateIcon state="completed" />
        {name} is paired{agents && `, and has ${agents}`}.
      </p>
      {twin && (
        <Notice tone="warn" text={`An offline worker is also called ${name}. Is it the same machine?`}>
          <Button onClick={() => call("DELETE", path`/api/workers/${twin.id}`)}>Revoke the old one</Button>
        </Notice>
      )}
    </Tell>
  );
}
