"""What must hold while a simulated fleet works, and once it has settled."""

import json
from collections import Counter, defaultdict

from brevi.integrations.forges.text import is_own
from brevi.rules.activity import STEERING_LABEL
from brevi.rules.remotes import branch_for
from brevi.store.tables.leases import COMPLETED, load_lease


class Ledger:
    """What really happened, to hold the host's records against."""

    def __init__(self):
        self.said = defaultdict(int)  # events, by (run, lease)
        self.executing = defaultdict(set)  # leases, by run
        self.acked = defaultdict(int)
        self.completed = set()
        self.endings = {}  # by lease: when, and why
        self.steering = defaultdict(list)  # by run: the messages that the host said it had stored
        self.steering_in = {}  # by commit: the messages that its agent had been told
        self.counts = defaultdict(int)  # of the situations that came about

    def overhear(self, message):
        frame = json.loads(message)
        if frame["type"] == "lease-ack":
            assert frame["seq"] >= self.acked[frame["leaseId"]], "an ack was taken back"
            self.acked[frame["leaseId"]] = frame["seq"]
        elif frame["type"] == "run-complete-ack":
            self.completed.add(frame["leaseId"])


def audit_change(world, change):
    """The checks on one step of a run. The host contains a fault in a reaction, so these cannot simply assert."""
    before = change.before
    after = change.after
    has_failed_for_outage = after.run.status == "failed" and after.run.error_code == "outage"
    world.require(not has_failed_for_outage, "a run failed for an outage")
    if before and before.run.question and not after.run.question:
        world.require(change.by.kind in ("operator", "forge"), "a question was dropped, though nobody had acted")
    world.require(not (after.run.question and after.notes.is_leased), "a run holds a slot while it waits for an answer")
    if before is None or before.run.pr_state != "merged" or before.run.pr_url != after.run.pr_url:
        return
    world.require(after.run.pr_state == "merged", "a merge was undone")
    world.require(not (after.notes.follow_up and after.stage == "working"), "a follow-up went on after its merge")
    world.ledger.counts["merged in a round"] += after.stage == "cancelling"


async def audit_end(world):
    """The checks on a world in which every mishap is over, and the fleet has had time to finish."""
    services = world.host.services
    assert not world.violations, world.violations[0]
    assert not world.is_any_lease_held(), "a worker still claims a lease"
    assert not services.leases.live, "the host still holds a lease"
    for run_id in world.run_ids:
        state = services.runs.get(run_id)
        run = state.run
        assert state.is_finished, f"a run never ended: it is {state.stage} ({run.queue_reason or run.wait})"
        assert run.error_code in (None, "interrupted", "red"), run.error
        assert all(attempt.outcome for attempt in run.attempts)
        if world.is_only_passing:
            assert run.status == "completed" or run.error_code == "red", f"a passing fault left a run {run.status}"
            assert not any(attempt.interruptions for attempt in run.attempts), "a clean stop was held against a run"
        texts = await _history(services, run_id)
        _audit_log(world.ledger, services.store, run_id, texts)
        _audit_steering(world.ledger, state, texts)
        _audit_pulls(world, run)
        world.ledger.counts[run.status] += 1
        world.ledger.counts["follow-up"] += run.attempts[-1].kind == "follow-up" if run.attempts else 0


async def _history(services, run_id):
    """The texts of a run's history, which must read the same from the API and from its file."""
    lines = b"".join(await services.history.read(run_id, after=None, before=None, limit=None))
    services.history.file_tail(run_id)
    await services.store.committed()
    assert lines == services.store.log_path(run_id).read_bytes()
    return [event["text"] for event in map(json.loads, lines.splitlines()) if "text" in event]


def _audit_log(ledger, store, run_id, texts):
    """Each event is there once and in order, or a line where it belongs says that it was lost."""
    expected = defaultdict(int)
    current = None
    excused = 0
    cut_short = set()
    for text in texts:
        first, _, rest = text.partition(" ")
        if first.startswith("ls-"):
            assert int(rest) == expected[first] + excused, f"{text} follows {expected[first] - 1}"
            expected[first] = int(rest) + 1
            current = first
            excused = 0
        elif "were lost" in text:
            excused += int(first)
            ledger.counts["shed"] += 1
        elif first == "Interrupted:":
            cut_short.add(current)
            excused = 0
            ledger.counts["expired" if "expired" in text else "interrupted"] += 1
        elif "already pushed" in text:
            ledger.counts["adopted"] += 1
        if excused and current and ledger.said[run_id, current] == expected[current] + excused:
            expected[current] += excused
            excused = 0
    for (said_in, lease_id), count in ledger.said.items():
        if said_in == run_id and expected[lease_id] != count:
            assert load_lease(store, lease_id).ending != COMPLETED, "events went missing"
            assert cut_short, "a loss was not recorded"


def _audit_steering(ledger, state, texts):
    """A completed run's commit covers all its steering, or a later line says that the agent did not get it."""
    assert set(ledger.steering[state.id]) <= set(state.notes.steering), "accepted steering was lost"
    if state.run.status != "completed":
        return
    for message in state.notes.steering:
        if message in ledger.steering_in[state.run.result.commit]:
            ledger.counts["steered"] += 1
        else:
            typed = message.rpartition("\n")[2]  # an answer comes after its question
            later = texts[texts.index(STEERING_LABEL + typed) :]
            assert any("did not reach the agent" in text for text in later), "a commit is from before its steering"


def _audit_pulls(world, run):
    """A branch has one pull request, and another only after a merge. A completed run's is ready, with its proof."""
    repo = world.repos[run.ticket.repo]
    pulls = [pull for pull in repo.pulls if pull.head == branch_for(run.ticket.identifier)]
    assert all(pull.state == "merged" for pull in pulls[:-1]), "a branch has two pull requests"
    for pull in pulls:
        _audit_comments(world.ledger, pull)
    if run.status != "completed" or repo.site not in world.sites:
        return
    assert pulls, "a completed run has no pull request"
    [pull] = [pull for pull in pulls if pull.url == run.pr_url]
    if pull.was_ever_closed:  # brevi leaves a closed one as it is, and soon stops looking at it
        return
    assert run.pr_state == pull.state, f"a run shows a {pull.state} pull request as {run.pr_state}"
    assert pull.state != "draft", "a completed run has no pull request that is ready"
    if pull.state == "open":
        proof = f"**Verified.** brevi ran the checks on `{run.result.commit[:12]}`"
        assert proof in pull.body, "a completed run has no pull request with its proof"


def _audit_comments(ledger, pull):
    """Each report of a round names its own commit, and each of these threads holds one remark."""
    reports = Counter(comment.body.partition("\n")[2] for comment in pull.comments if "**Make " in comment.body)
    assert max(reports.values(), default=1) == 1, "a comment appears twice"
    for thread in pull.threads:
        replies = Counter("could not settle" in comment.body for comment in thread.comments if is_own(comment.body))
        assert max(replies.values(), default=1) == 1, "a comment appears twice on a thread"
        ledger.counts["answered"] += bool(replies)
