import json
import re
from pathlib import Path

import pytest
import trio

from brevi.protocol.work.runs import ArtifactRef
from brevi.services.accounts.directory import Accounts
from brevi.services.feeds.broadcast import Broadcast
from brevi.services.pulls import evidence
from brevi.services.pulls.evidence import EvidencePublisher, PublishedEvidence
from brevi.services.settings import Settings
from brevi.store.store import Store
from tests.doubles.wrangler import PUBLIC_URL, FakeWrangler
from tests.harness import Host, eventually
from tests.logins import saved

R2 = "/api/connect/r2"


@pytest.fixture
def wrangler(home, monkeypatch):
    fake = FakeWrangler(home)
    monkeypatch.setenv("PATH", fake.path)
    return fake


def test_one_click_logs_in_and_makes_public_only_a_bucket_of_its_own(home, wrangler):
    def choose(bucket):
        host.call("PUT", "/api/settings", {"patch": {"r2": {"bucket": bucket, "publicBaseUrl": ""}}})

    with Host(home, {}, local_worker=False, env={"PATH": str(wrangler.program.parent)}) as host:
        assert host.get(R2) == {"installed": True, "loggedIn": False, "bucket": "", "publicBaseUrl": "", "ready": False}
        assert host.post(R2)["status"] == "login-started"
        eventually(lambda: saved(host).get("r2"))
        status = host.post(R2)["r2"]
        assert status["ready"] is True
        assert status["account"] == "ops@example.test"
        assert status["publicBaseUrl"] == PUBLIC_URL
        assert wrangler.is_public("brevi-evidence")
        assert not any("BREVI_MANAGEMENT_TOKEN" in call["variables"] for call in wrangler.calls)

        wrangler.bucket("backups").mkdir()
        choose("backups")
        refused = host.post(R2)
        assert refused["status"] == "provision-failed"
        assert refused["r2"]["ready"] is False
        assert "is private" in refused["reason"]
        assert wrangler.is_public("backups") is False

        choose("half-made")
        wrangler.switch("refuse-public")
        assert host.post(R2)["reason"].endswith("failed. Internal error. [code: 10001]")
        wrangler.switch("refuse-public", on=False)
        assert host.post(R2)["status"] == "connected"
        assert wrangler.is_public("half-made") is True

        wrangler.bucket("half-made.public").unlink()
        choose("half-made")
        assert host.post(R2)["status"] == "provision-failed", "someone made it private again"
        choose("--help")
        assert "r2.bucket must be" in host.post(R2)["reason"]

        wrangler.switch("old-node")
        assert "requires at least Node.js" in host.post(R2)["reason"]
        wrangler.program.unlink()
        assert host.get(R2)["installed"] is False
        assert host.post(R2)["status"] == "unavailable"


@pytest.fixture
def stored(home, wrangler):
    """Stores files as a run's artifacts, with R2 set up."""
    wrangler.switch("logged-in")
    wrangler.bucket("proof").mkdir()
    (home / "config.json").write_text(json.dumps({"r2": {"bucket": "proof", "publicBaseUrl": PUBLIC_URL}}))

    def put(name, kind="screenshot", content=b"pixels", run_id="run-1"):
        folder = store.run_directory(run_id) / "artifacts"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        return ArtifactRef(name=name, type=kind, size=len(content))

    with Store(home) as store:
        put.evidence = lambda: EvidencePublisher(
            store, Accounts(home, Settings(home, Broadcast()), Broadcast()).storage
        )
        yield put


async def test_evidence_gets_links_that_repeat_and_cannot_be_guessed(home, wrangler, stored):
    shot = stored("a #1?.PNG")
    film = stored("tour.webm", "recording", b"frames")
    others = [stored("verify.log", "log"), stored("page.svg"), ArtifactRef(name="gone.png", type="screenshot", size=1)]
    published = await stored.evidence().publish("run-1", [shot, film, *others])
    assert [artifact for artifact, _ in published.links] == [shot, film]
    for (_, url), content in zip(published.links, (b"pixels", b"frames"), strict=True):
        key = re.fullmatch(rf"{PUBLIC_URL}/([0-9a-f]{{40}}\.(png|webm))", url)[1]
        assert (wrangler.bucket("proof") / key).read_bytes() == content
    assert [warning.split()[3] for warning in published.warnings] == ["page.svg", "gone.png"]

    async def link():
        return (await stored.evidence().publish("run-1", [shot])).links[0][1]

    links = [published.links[0][1], await link()]
    stored(shot.name, content=b"other pixels")
    links.append(await link())
    (home / "evidence.key").unlink()
    links.append(await link())
    assert links[0] == links[1]
    assert len(set(links)) == 3


async def test_a_failed_upload_is_a_warning_and_no_set_up_is_no_call(home, wrangler, stored):
    shots = [stored("a.png"), stored("b.png")]
    wrangler.switch("refuse-upload")
    [warning] = (await stored.evidence().publish("run-1", shots)).warnings
    assert re.fullmatch(r"Did not upload a.png, b.png to R2: .* Please enable R2 .* \[code: 10042\]", warning)
    (home / "config.json").unlink()
    assert await stored.evidence().publish("run-1", shots) == PublishedEvidence()
    assert len(wrangler.calls) == 2


async def test_a_hung_wrangler_is_ended_at_the_deadline(wrangler, stored, mock_clock):
    async def let_time_run_out():
        await trio.to_thread.run_sync(eventually, lambda: wrangler.calls)
        mock_clock.jump(evidence.PUBLISH_SECONDS)

    wrangler.switch("hang")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(let_time_run_out)
        published = await stored.evidence().publish("run-1", [stored("a.png")])
    assert published == PublishedEvidence([], ["Did not upload a.png to R2: the uploads took over 120 s."])
    eventually(lambda: not is_running(wrangler.calls[0]["pid"]))


def is_running(pid):
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except (FileNotFoundError, ProcessLookupError):
        return False
