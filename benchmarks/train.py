"""Thirty tickets that clash become pull requests on a real Gitea, and are merged in one go.

    .venv/bin/python -m benchmarks.train [merge] [squash] [rebase] [strict] [off] [--keep FOLDER]

`merge`, `squash` and `rebase` leave the host alone until all thirty are in the train, then accept them all. `strict`
squashes them under a rule that branches be up to date and have brevi's status. `off` turns the train off, and merges
the same batch with git, in the tickets' order. Exits 1 unless each batch with the train ends with all thirty merged
and a green base.
"""

import argparse
import shlex
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.train_agent import TEST
from tests.doubles.gitea import GiteaSite, server
from tests.harness import FINISHED, Host
from tests.isolation import isolate_this_process

AGENT = f"python3 -c {shlex.quote(Path(__file__).with_name('train_agent.py').read_text())}"
MODES = ("merge", "squash", "rebase", "strict", "off")
STRICT_RULE = {"block_on_outdated_branch": True, "enable_status_check": True, "status_check_contexts": ["brevi/proof"]}
CHECK = "python3 -B -m unittest"
LISTS = ("colours", "sizes", "shapes")
LIBRARIES = ("clock", "money")
STUCK_SECONDS = 600  # with nothing changing

# A `List` conflicts with the others of its list, a `Call` breaks with the `Rename` of its library, and an `Extend`
# needs the ticket that is one lower. Those of a kind are spread out, and the pairs come in either order.
SPECIAL = {
    2: "List colours 1",
    4: "Rename clock 1",
    5: "Add chain 1",
    7: "List sizes 1",
    9: "Call money 1",
    11: "List colours 2",
    13: "Extend chain 2",
    15: "List shapes 1",
    17: "Call clock 2",
    19: "List sizes 2",
    21: "Extend chain 3",
    24: "Rename money 2",
    26: "List colours 3",
    28: "List shapes 2",
}
TITLES = [SPECIAL.get(number, f"Add part {number}") for number in range(1, 31)]


def project():
    files = {"brevi.toml": f'verify = "{CHECK}"\n'}
    for name in LISTS:
        files[f"{name}.py"] = "ALL = [\n    0,\n]\n"
    for name in LIBRARIES:
        files[f"{name}.py"] = f"def old_{name}():\n    return 1\n"
        files[f"test_{name}.py"] = TEST.format(module=name, name=name, claim=f"{name}.old_{name}() == 1")
    return files


def host_config(site, repo, *, has_train=True):
    return {
        "forges": {"gitea": site.settings},
        "repos": {"web": {"remote": repo.url}},
        "agent": {"command": "exec", "args": [AGENT]},
        "sandbox": {"concurrency": 2},
        "train": {"enabled": has_train, "quietSeconds": 10},
    }


def file_tickets(host, titles):
    """Returns the tasks' ids, in order."""
    task_ids = []
    last_of_chain = None
    for title in titles:
        links = {"blocked_by": [last_of_chain], "labels": ["stack"]} if title.startswith("Extend") else {}
        task_ids.append(host.post("/api/v1/tasks", {"title": title, **links})["id"])
        if " chain " in title:
            last_of_chain = task_ids[-1]
    return task_ids


def watch(read, is_done):
    """Print each new state that `read` gives, and return the last. It gives up once nothing changes for long."""
    state = None
    changed_at = time.monotonic()
    while time.monotonic() - changed_at < STUCK_SECONDS:
        if (now := read()) != state:
            state = now
            changed_at = time.monotonic()
            print(time.strftime("%X"), state, file=sys.stderr)
        if is_done(state):
            break
        time.sleep(2)
    return state


class Batch:
    """The thirty tickets, on a host and a repository of their own."""

    def __init__(self, host):
        self.host = host
        self.task_ids = file_tickets(host, TITLES)

    def runs(self):
        """Each ticket's newest run, in the tickets' order."""
        oldest_first = sorted(self.host.get("/api/runs"), key=lambda run: run["createdAt"])
        newest = {run["ticket"]["id"]: run for run in oldest_first}
        return [newest[task_id] for task_id in self.task_ids if task_id in newest]

    def rounds(self):
        """How many attempts the runs have had besides their first."""
        return sum(len(run["attempts"]) - 1 for run in self.runs())

    def page(self):
        return self.host.get("/api/trains/web/page")

    def standing(self):
        page = self.page()
        return {
            "finished": sum(run["status"] in FINISHED for run in self.runs()),
            "ready": len(page["ready"]),
            "held": len(page["held"]),
            "is_current": page["isCurrent"],
            "tries": self.tries(),
        }

    def tries(self):
        """How often a worker has merged some changes to prove them."""
        sql = """
            SELECT count(*) FROM runs
            WHERE json_extract(body, '$.errand') = 'merge' AND json_extract(body, '$.status') = 'completed'
        """
        with closing(sqlite3.connect(self.host.state / "brevi.db")) as database:
            return database.execute(sql).fetchone()[0]

    def merge_train(self, method):
        """Accept all that is ready, as the page does."""
        changes = [{"run": change["run"], "head": change["head"]} for change in self.page()["ready"]]
        self.host.post("/api/trains/web/merge", {"changes": changes, "method": method})

        def progress():
            merging = self.page()["merging"]
            merged = sum(step["state"] == "checked" for step in merging["steps"])
            return merging["status"], merged, merging.get("reason") or merging.get("waitsFor")

        status, _, reason = watch(progress, lambda state: state[0] in ("merged", "stopped"))
        return {"ended": status, "because": reason}

    def merge_with_git(self, clone):
        """Merge the branches in the tickets' order, in a clone, leaving out each one that conflicts."""
        merged = 0
        for run in self.runs():
            if _git(clone, "merge", "--no-ff", "--no-edit", run["result"]["commit"]).returncode:
                _git(clone, "merge", "--abort").check_returncode()
            else:
                merged += 1
        return {"merged": merged, "conflicts": len(TITLES) - merged}


def _git(folder, *arguments):
    person = ["-c", "user.name=Maintainer", "-c", "user.email=maintainer@gitea.test"]
    return subprocess.run(["git", "-C", folder, *person, *arguments], capture_output=True)


def check_base(clone):
    """The end of the suite's output, run here and not by brevi."""
    lines = subprocess.run(CHECK.split(), cwd=clone, capture_output=True, text=True).stderr.splitlines()
    return {"base": lines[-1], "tests": int(lines[-3].split()[1])}


def measure(mode, folder):
    """One batch's figures."""
    with GiteaSite() as site:
        repo = site.add_repo(project())
        if mode == "strict":
            repo.call("POST", "/branch_protections", rule_name="main", **STRICT_RULE)
        with Host(folder / "host", host_config(site, repo, has_train=mode != "off")) as host:
            began = time.monotonic()
            batch = Batch(host)
            goal = {"finished": len(TITLES)} | ({} if mode == "off" else {"ready": len(TITLES), "is_current": True})
            figures = watch(batch.standing, lambda state: goal.items() <= state.items())
            figures["seconds_to_ready"] = round(time.monotonic() - began)
            figures["rounds"] = batch.rounds()
            figures["stacked"] = sum("stackedOn" in run for run in batch.runs())
            if mode != "off":
                began = time.monotonic()
                figures |= batch.merge_train("squash" if mode == "strict" else mode)
                figures["seconds_to_merge"] = round(time.monotonic() - began)
                figures["tries_while_merging"] = batch.tries() - figures["tries"]
                figures["moves_while_merging"] = batch.rounds() - figures["rounds"]
                figures["merged"] = sum(pull.fields["merged"] for pull in repo.pulls)
            _git(folder, "clone", repo.folder, "base").check_returncode()
            if mode == "off":
                figures |= batch.merge_with_git(folder / "base")
            return figures | check_base(folder / "base")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("modes", nargs="*", metavar="|".join(MODES), default=MODES)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the hosts' homes there")
    arguments = parser.parse_args()
    if unknown := set(arguments.modes) - set(MODES):
        parser.error(f"there is no mode {unknown.pop()}")
    # Gitea's default queue. The one in memory can lose a check for conflicts, and then never takes it again.
    server.SETTINGS = server.SETTINGS.replace("TYPE = channel", "TYPE = level")
    has_failed = False
    with tempfile.TemporaryDirectory(prefix="brevi-train-") as scratch:
        isolate_this_process(Path(scratch))
        for mode in arguments.modes:
            figures = measure(mode, (arguments.keep or Path(scratch)).resolve() / mode)
            print(f"{mode}: " + ", ".join(f"{name} {value}" for name, value in figures.items()), flush=True)
            is_sound = (figures.get("ended"), figures["merged"], figures["base"]) == ("merged", len(TITLES), "OK")
            has_failed |= mode != "off" and not is_sound
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
