import { path, postUntilAnswered } from "../../core/api";
import { connectedForges } from "../../core/connectors";
import { useFetch } from "../../core/hooks";
import { host } from "../../core/live";
import type { GithubRepo, RepoAdded } from "../../shapes";
import { Ask, showDialog } from "../../ui/dialog";
import { startCheck } from "./check";

export const showAddRepository = (then?: () => void) => showDialog(<AddRepository then={then} />);

function AddRepository({ then }: { then?: () => void }) {
  const add = async (values: FormData) => {
    const wanted = { remote: values.get("remote"), name: values.get("key") };
    const { key, config } = await postUntilAnswered<RepoAdded>("/api/repos", wanted);
    host.value = { ...host.value, config: config as never };
    startCheck(key); // not awaited: the repository is added, whatever comes of it
    then?.();
  };
  return (
    <Ask title="Add a repository" verb="Add" keptAs="repository" onConfirm={add}>
      <label class="labelled">
        Remote
        <input
          name="remote"
          list="remotes"
          placeholder="owner/name, a git URL, or an absolute path"
          required
          autocomplete="off"
        />
      </label>
      <label class="labelled">
        Name in brevi
        <input name="key" placeholder="Optional" autocomplete="off" />
      </label>
      <datalist id="remotes">
        {connectedForges().map((name) => (
          <RemotesOn key={name} forge={name} />
        ))}
      </datalist>
    </Ask>
  );
}

/** The forge's repositories, each as its `remote`: owner/name on GitHub, and elsewhere its address. */
function RemotesOn({ forge }: { forge: string }) {
  const url = host.value.config.forges[forge]?.url;
  return (
    <>
      {useFetch<GithubRepo[]>(path`/api/forges/${forge}/repos`).data?.map(({ fullName }) => (
        <option key={fullName} value={url ? `${url}/${fullName}` : fullName} />
      ))}
    </>
  );
}
