import { Boxes, Plus } from "lucide-preact";
import { call, path, post } from "../core/api";
import { plural } from "../core/format";
import type { Loaded } from "../core/hooks";
import type { IssuedPool, PoolsResponse, PoolView } from "../shapes";
import { Button, Copyable } from "../ui/controls";
import { Ask, showDialog, Tell } from "../ui/dialog";
import { Await, Card } from "../ui/layout";
import { Ago } from "../ui/text";
import { onceListening } from "./pairing";

export const POOLS = "/api/workers/pools";

export function Pools({ pools }: { pools: Loaded<PoolsResponse> }) {
  const add = (
    <Button icon={Plus} onClick={() => onceListening(() => showCreate(pools.reload))}>
      New pool
    </Button>
  );
  const show = (listing: PoolsResponse) =>
    listing.pools.length ? (
      listing.pools.map((pool) => <Pool key={pool.id} pool={pool} reload={pools.reload} />)
    ) : (
      <p class="muted padded">A pool has one token for any number of workers that come and go, such as pods.</p>
    );
  return (
    <Card title="Pools" aside={add}>
      <Await what={pools}>{show}</Await>
    </Card>
  );
}

function Pool({ pool: { id, name, workers, createdAt }, reload }: { pool: PoolView; reload: () => unknown }) {
  const revoke = () => call("DELETE", POOLS + path`/${id}`).then(reload);
  const confirm = () =>
    showDialog(
      <Ask title={`Revoke the pool ${name}?`} verb="Revoke" isDangerous onConfirm={revoke}>
        <p class="muted">Its tokens end, its workers are disconnected, and their runs go back to the queue.</p>
      </Ask>,
    );
  return (
    <section class="item" aria-label={`Pool ${name}`}>
      <span class="tile">
        <Boxes />
      </span>
      <div class="grow">
        <h3>{name}</h3>
        <p class="muted">
          {plural(workers, "worker")} · created <Ago at={createdAt} />
        </p>
      </div>
      <Button onClick={confirm}>Revoke</Button>
    </section>
  );
}

function showCreate(reload: () => unknown) {
  const create = async (values: FormData) => {
    // Even after a lost answer, the list shows whether the pool was made.
    const { token, demandToken, host } = await post<IssuedPool>(POOLS, { name: values.get("name") }).finally(reload);
    showDialog(
      <Tell title="Copy the tokens now">
        <p class="muted">They are not shown again. Whoever runs this is sent runs, with your credentials.</p>
        <Copyable text={`BREVI_POOL_TOKEN=${token} brevi-worker --host ${host}`} />
        <p class="muted">This one reads only how many workers are wanted, so an autoscaler may hold it.</p>
        <Copyable text={`BREVI_DEMAND_TOKEN=${demandToken}`} />
      </Tell>,
    );
  };
  showDialog(
    <Ask title="New pool" verb="Create" keptAs="pool" onConfirm={create}>
      <label class="labelled">
        Name <input name="name" placeholder="cluster" required />
      </label>
    </Ask>,
  );
}
