import { Pencil, Plus, Server, Trash2 } from "lucide-preact";
import { call, get, path, post } from "../core/api";
import { useFetch } from "../core/hooks";
import { health, host, runs } from "../core/live";
import { isAtLeast } from "../core/me";
import { isWorking } from "../core/runs";
import type { PoolsResponse, WorkerView } from "../shapes";
import { Button } from "../ui/controls";
import { Ask, showDialog } from "../ui/dialog";
import { Badge, Empty, Header, Notice, Scroller } from "../ui/layout";
import { RunRow } from "../ui/run-row";
import { Ago } from "../ui/text";
import { onceListening, showPairing } from "./pairing";
import { POOLS, Pools } from "./pools";
import { showProvision } from "./provision";

const noPools = async (): Promise<PoolsResponse> => ({ pools: [] });

export function Workers() {
  const { workers } = host.value;
  const problem = health.value?.hostExecution.detail;
  const pools = useFetch(POOLS, workers.map(({ id }) => id).join(), isAtLeast("admin") ? get<PoolsResponse> : noPools);
  return (
    <>
      <Header title="Workers">
        <Button needs="admin" onClick={() => onceListening(showProvision)}>
          Set up over SSH
        </Button>
        <Button needs="admin" kind="primary" icon={Plus} onClick={showPairing}>
          Pair a worker
        </Button>
      </Header>
      <Scroller label="Workers">
        <div class="column stack">
          {problem && <Notice tone="warn" text={problem} />}
          {workers.map((worker) => (
            <Worker
              key={worker.id}
              worker={worker}
              pool={pools.data?.pools.find(({ id }) => id === worker.poolId)?.name}
            />
          ))}
          {!workers.length && (
            <Empty icon={Server} title="No workers yet">
              <p>Queued runs wait until a Linux machine is paired.</p>
            </Empty>
          )}
          {isAtLeast("admin") && <Pools pools={pools} />}
        </div>
      </Scroller>
    </>
  );
}

function rename({ id, name }: WorkerView) {
  const save = (values: FormData) => post(path`/api/workers/${id}/rename`, { name: values.get("name") });
  showDialog(
    <Ask title="Rename the worker" verb="Rename" keptAs={`rename.${id}`} onConfirm={save}>
      <input name="name" aria-label="Name" defaultValue={name} required maxLength={60} />
    </Ask>,
  );
}

function revoke({ id, name, poolId }: WorkerView) {
  showDialog(
    <Ask title={`Revoke ${name}?`} verb="Revoke" isDangerous onConfirm={() => call("DELETE", path`/api/workers/${id}`)}>
      <p class="muted">
        It is disconnected at once.{" "}
        {poolId ? "Its pool's token can enrol it again." : "To come back, it must be paired again."}
      </p>
    </Ask>,
  );
}

function Worker({ worker, pool }: { worker: WorkerView; pool?: string }) {
  const { id, name, capabilities: can, activeRuns, lastSeenAt, local, poolId } = worker;
  const isOnline = worker.connection === "online";
  const isDraining = worker.state === "draining";
  const working = [...runs.value.values()].filter((run) => isWorking(run) && run.sandbox.workerId === id);
  const facts = [
    local ? "This machine" : worker.address,
    can && `${can.os} ${can.arch}`,
    can && `brevi ${can.version}`,
  ];
  return (
    <section class="card" aria-label={name}>
      <div class="item">
        <span class="tile">
          <Server />
        </span>
        <div class="grow">
          <div class="line wrap">
            <h2>{name}</h2>
            <Badge tone={isOnline ? "good" : "muted"}>{isOnline ? "Online" : "Offline"}</Badge>
            {poolId && <Badge>{pool ? `Ephemeral, in ${pool}` : "Ephemeral"}</Badge>}
            {isDraining && <Badge tone="warn">Draining</Badge>}
            {worker.problem && <Badge tone="warn">Takes no work</Badge>}
          </div>
          <p class="muted">{[...facts, can?.agentCommands.join(", ")].filter(Boolean).join(" · ")}</p>
          {worker.problem && <p class="warn">{worker.problem}</p>}
        </div>
        <div class="load muted">
          {isOnline
            ? `${activeRuns} of ${can?.maxConcurrency} busy`
            : lastSeenAt && (
                <span>
                  Seen <Ago at={lastSeenAt} />
                </span>
              )}
          {isOnline && <progress aria-label="Load" value={activeRuns} max={can?.maxConcurrency} />}
        </div>
        <div class="actions worker-actions">
          {!local && <Button needs="admin" kind="quiet" icon={Pencil} label="Rename" onClick={() => rename(worker)} />}
          {!local && <Button needs="admin" kind="quiet" icon={Trash2} label="Revoke" onClick={() => revoke(worker)} />}
          {/* A pool's worker leaves once it has drained. */}
          <Button
            needs="admin"
            disabled={isDraining && !!poolId}
            onClick={() => post(path`/api/workers/${id}/${isDraining ? "enable" : "drain"}`)}
          >
            {isDraining ? "Enable" : "Drain"}
          </Button>
        </div>
      </div>
      {working.map((run) => (
        <RunRow key={run.id} run={run} />
      ))}
    </section>
  );
}
