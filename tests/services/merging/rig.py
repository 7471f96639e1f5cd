"""A host on the mock clock with the in-memory forge, whose commits are given contents, and a worker that knows them.

A commit's content is the set of edits in it. A merge is their union, and a tree is that set's hash.
"""

import hashlib
import json
from contextlib import asynccontextmanager, contextmanager
from types import SimpleNamespace
from unittest import mock

import trio

from brevi.integrations.forges.interface import BehindError
from brevi.protocol.management.merging import MergingRequest
from brevi.services.access.callers import Caller
from tests.doubles.memory_forge import MemoryForge, MemoryPull, MemorySite, registered, request
from tests.services.rig import HOUR, Rig, Script, settle

OPERATOR = Caller(is_operator=True)


def tree_of(edits):
    return hashlib.sha1(repr(sorted(edits)).encode()).hexdigest()


class World:
    """The forge and its repository, which outlive a host."""

    def __init__(self):
        self.site = MemorySite()
        self.repo = self.site.add_repo("acme/web")
        self.contents = {self.repo.branches["main"]: frozenset()}
        self.breaking = None  # edits that fail the checks when they are all there
        self.lost_by_rebase = set()  # heads that give another tree that way
        self.proven = set()  # each is the base's edits before and after one merge of a green set, and its head
        self.sent = []  # each merge that reached the forge: the branch, the head that it named, and the method
        self.merged = []  # branches
        self.unproven = []
        self.after_merge = lambda branch: None
        self.wants_fresh_branches = False  # the forge refuses a head that lacks any of the base

    def edits(self, branch="main"):
        return self.contents[self.repo.branches[branch]]

    def push(self, branch, *edits, onto=None):
        start = self.edits(onto or (branch if branch in self.repo.branches else "main"))
        head = self.repo.commit({}, branch=branch)
        self.contents[head] = start | set(edits)
        return head

    def pull(self, branch):
        return next(pull for pull in self.repo.pulls if pull.head == branch)

    def merge(self, pull):
        before = self.edits(pull.base)
        pull.ending = "merged"
        self.push(pull.base, *self.contents[pull.head_sha])
        self.merged.append(pull.head)
        if (before, self.edits(), pull.head_sha) not in self.proven:
            self.unproven.append(pull.head)
        self.after_merge(pull.head)

    @contextmanager
    def in_place(self):
        serve = MemoryForge.merge.__wrapped__

        @request
        def merge(forge, remote, number, method, sha=None):
            pull = self.repo.pulls[number - 1]
            if self.wants_fresh_branches and pull.state == "open" and not self.edits() <= self.edits(pull.head):
                raise BehindError(self.site.name, 405, "it is behind")
            self.sent.append((pull.head, sha, method))
            return serve(forge, remote, number, method, sha)

        with (
            registered(self.site),
            mock.patch.object(MemoryForge, "merge", merge),
            mock.patch.object(MemoryPull, "merge", lambda pull: self.merge(pull)),
        ):
            yield self


class TrainWorker(Script):
    """It answers the host's questions about the repository, and carries out `merge` errands and moves."""

    async def _listen(self, end):
        async def receive():
            """Each answer starts once the listener has taken the message in."""
            raw = await end.receive()
            message = json.loads(raw)
            if message["type"] == "repo-query":
                self.rig.nursery.start_soon(self._answer, message)
            elif message["type"] == "dispatch" and message["run"].get("errand"):
                self.rig.nursery.start_soon(self._prove, message)
            elif message["type"] == "dispatch" and message.get("followUp") and self.rig.moves is not None:
                self.rig.nursery.start_soon(self._move, message)
            return raw

        await super()._listen(SimpleNamespace(receive=receive))

    async def _answer(self, query):
        world = self.rig.world
        branches = world.repo.branches
        answer = {
            "type": "repo-query-result",
            "requestId": query["requestId"],
            "baseCommit": branches["main"],
            "baseBranch": "main",
            "baseTree": tree_of(world.edits()),
            "merged": [commit for commit in query["commits"] if world.contents[commit] <= world.edits()],
            "heads": {name: branches[name] for name in query["branches"] if name in branches},
        }
        self.rig.moment()
        await self.end.send(json.dumps(answer).encode())

    async def _move(self, dispatch):
        """Put the branch on its parent's, or on the base."""
        run = dispatch["run"]
        branch = dispatch["followUp"]["headBranch"]
        onto = run.get("stacking", {}).get("parent", {}).get("branch", "main")
        self.rig.moves.append(branch)
        head = self.rig.world.push(branch, branch, onto=onto)
        self.rig.moment()
        await self.rig.deliver(run["id"], branch, head)

    async def _prove(self, dispatch):
        world = self.rig.world
        order = dispatch["errand"]["merge"]
        edits = world.contents[order["base"]]
        steps = []
        merges = []
        for head in order["heads"]:
            merges.append((edits, edits | world.contents[head["commit"]], head["commit"]))
            edits = merges[-1][1]
            survives = not (order.get("triesRebase") and head["commit"] in world.lost_by_rebase)
            steps.append({"run": head["run"], "tree": tree_of(edits), "survivesRebase": survives})
        is_red = world.breaking and world.breaking <= edits
        if not is_red:
            world.proven.update(merges)
        report = {"commit": tree_of(edits), "steps": steps, "status": "red" if is_red else "green"}
        self.rig.moment()
        await self.complete(dispatch["run"]["id"], mergeReport=report)


class MergingRig(Rig):
    """`kill_at` is the number of the moment at which the host dies, with nothing flushed.

    A moment is either side of a request to the forge or of a commit to the disk, or a worker's answer.
    """

    Worker = TrainWorker

    def __init__(self, home, world):
        # So quiet a train is proven only when somebody asks.
        settings = {"train": {"quietSeconds": 86_400}, "autopilot": {"ci": False}}
        super().__init__(home, repos={"web": {"remote": world.repo.url}}, **settings)
        self.world = world
        self.script = None
        self.moves = None  # the branch of each move. With None, the test carries them out itself
        self.kill_at = None
        self.moments = 0
        world.site.latency = self.moment

    def moment(self):
        self.moments += 1
        if self.moments == self.kill_at:
            self.nursery.cancel_scope.cancel()
        return 0

    def prepare(self, services):
        async def commit(write):
            await trio.sleep(self.moment())
            write()
            await trio.sleep(self.moment())

        services.store._run_blocking = commit

    @asynccontextmanager
    async def running(self):
        async with super().running():
            roster = self.services.roster
            auth = self.script.auth if self.script else {"kind": "pairing", "token": roster.mint_pairing_token()}
            self.script = self.Worker(self, auth)
            await self.script.connect(slots=3, features=("proof", "errands", "train", "stacks"))
            yield self

    async def change(self, branch, **task):
        """A run whose green pull request is from `branch`, with one edit of the same name."""
        run_id = await self.task(**task)
        await self.deliver(run_id, branch, self.world.push(branch, branch))
        return run_id

    async def deliver(self, run_id, branch, commit, *, base="main", **fields):
        result = {"summary": "Do it", "branch": branch, "baseBranch": base, "commit": commit}
        await self.script.complete(run_id, result=result, proof={"commit": commit, "status": "green"}, **fields)
        await settle()

    def ask(self, run_ids, method="merge", caller=OPERATOR):
        changes = [{"run": run_id, "head": self.run(run_id).result.commit} for run_id in run_ids]
        return self.services.mergings.ask("web", MergingRequest(changes=changes, method=method), caller)

    async def outcome(self):
        """The request, once it has ended."""
        merging = self.services.mergings.last("web")
        deadline = trio.current_time() + 2 * HOUR
        while merging.is_active:
            assert trio.current_time() < deadline, merging
            await trio.sleep(5)
        return merging
