// Setting up a worker over SSH. The person sees the machine's key before anything is sent to it.
import { useEffect, useState } from "preact/hooks";
import { messageOf, post, request } from "../core/api";
import type { HostKey, Progress, Provisioned, ProvisionFailed } from "../shapes";
import { Copyable, Problem } from "../ui/controls";
import { Ask, showDialog, Tell } from "../ui/dialog";
import { keptFields } from "../ui/kept-fields";
import { StateIcon } from "../ui/status";
import { Output, Sentence } from "../ui/text";

type Line = Progress | Provisioned | ProvisionFailed;

const DRAFT = "ssh";

export function showProvision() {
  showDialog(
    <Ask title="Set up a worker over SSH" verb="Continue" keptAs={DRAFT} hasNextStep onConfirm={checkKey}>
      <p class="muted">What you leave empty comes from ~/.ssh/config on the host.</p>
      <div class="pairs">
        <label class="labelled">
          Host <input name="host" required />
        </label>
        <label class="labelled">
          Port <input name="port" type="number" />
        </label>
        <label class="labelled">
          User <input name="user" />
        </label>
        <label class="labelled">
          Identity file <input name="identityFile" />
        </label>
        <label class="labelled">
          Worker's name <input name="name" />
        </label>
        <label class="labelled">
          Runs at once <input name="concurrency" type="number" />
        </label>
      </div>
    </Ask>,
  );
}

async function checkKey(values: FormData) {
  const { name, concurrency, ...target } = Object.fromEntries([...values].filter(([, value]) => value));
  const { fingerprint, status } = await post<HostKey>("/api/workers/host-key", target);
  const install = () => showDialog(<Installing order={{ ...target, name, concurrency, hostKey: fingerprint }} />);
  if (status !== "new") return install();
  showDialog(
    <Ask title={`Is this ${target.host}'s key?`} verb="Trust it and install" onConfirm={install}>
      <p class="muted">This host has not seen the machine before. Compare the fingerprint with one that you trust.</p>
      <Copyable text={fingerprint} />
    </Ask>,
  );
}

async function follow(order: object, signal: AbortSignal, onLines: (lines: Line[]) => void) {
  const response = await request("POST", "/api/workers/provision", order, { signal, accept: "application/x-ndjson" });
  const reader = (response.body as ReadableStream).pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    onLines(lines.map((line) => JSON.parse(line)));
  }
}

function Installing({ order }: { order: object }) {
  const [lines, setLines] = useState<Line[]>([]);
  useEffect(() => {
    const leaving = new AbortController();
    const add = (more: Line[]) => setLines((earlier) => [...earlier, ...more]);
    follow(order, leaving.signal, add).catch((error) => add([{ type: "error", error: messageOf(error), status: 0 }]));
    return () => leaving.abort();
  }, []);
  const last = lines.at(-1);
  useEffect(() => (last?.type === "done" ? keptFields(DRAFT).clear() : undefined), [last]);
  const log = lines.flatMap((line) => ("text" in line ? [line.text] : []));
  return (
    <Tell title="Setting up the worker">
      {log.length > 0 && <Output text={log.join("\n")} />}
      {last?.type === "done" && <Sentence text={last.summary} />}
      {last?.type === "done" && last.startCommand && <Copyable text={last.startCommand} />}
      {last?.type === "error" && <Problem text={last.error} />}
      {(!last || "text" in last) && (
        <p class="line muted">
          <StateIcon state="running" />
          Closing this stops the set-up.
        </p>
      )}
    </Tell>
  );
}
