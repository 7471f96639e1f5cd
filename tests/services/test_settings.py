import codecs
import json
import stat

import pytest

from brevi.protocol.errors import InvalidError
from brevi.rules.recipes import parse_recipe
from brevi.services.feeds.broadcast import Broadcast
from brevi.services.settings import Settings
from brevi.system.config_file import load_config
from tests.harness import Host, eventually, free_port
from tests.logins import saved
from tests.repos import make_remote
from tests.sockets import dashboard, printed

CONFIG = {"trigger": {"label": "café"}, "repos": {"web": {"remote": "a/b", "instructions": "Réponds 日本語"}}}
RECIPE = 'verify = ["make tést"]\ninstructions = """\nRéponds\n日本語"""\n'
EDITORS = {
    "byte-order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "no last newline": lambda text: text.rstrip().encode(),
}


def put(host, patch):
    response = host.http.put("/api/settings", json={"patch": patch})
    return response.status_code, response.json()


def test_a_patch_goes_onto_the_file_as_it_is_now(home):
    secrets = {"linear": {"api_key": "hunter-one", "apiUrl": ""}, "connect": {"linearClientSecret": "hunter-two"}}
    with Host(home, secrets, local_worker=False) as host:
        file = host.state / "config.json"
        board = dashboard(host)
        edited = json.dumps(secrets | CONFIG | {"agent": {"modle": "kept"}}, indent=1, ensure_ascii=False)
        file.write_bytes(EDITORS["Notepad"](edited))
        status, answer = put(host, {"agent": {"orchestratorEffort": "low"}})
        assert status == 200
        assert answer["applied"] == "live"
        assert answer["config"]["trigger"]["label"] == "café"
        assert saved(host)["agent"] == {"modle": "kept", "orchestratorEffort": "low"}
        assert saved(host)["linear"]["apiKey"] == "hunter-one"
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        pushed = board.until("config", lambda message: message["config"]["agent"]["orchestratorEffort"] == "low")
        assert pushed["config"] == answer["config"] == host.get("/api/config")
        assert "hunter" not in json.dumps(answer) + host.log

        other_port = free_port()
        applied = [put(host, {"server": {"port": port}})[1]["applied"] for port in (other_port, other_port, None)]
        assert applied == ["restart", "restart", "live"]

        before = file.read_bytes()
        status, answer = put(host, {"trigger": {"label": "new"}, "linear": None})
        assert status == 400
        assert answer["error"].partition(":")[0] == "linear.apiKey"
        assert "over 4 MiB" in put(host, {"repos": {"web": {"instructions": "x" * 5 * 2**20}}})[1]["error"]
        assert host.http.put("/api/settings", json={"trigger": {}}).json() == {"error": "patch: Field required"}
        assert file.read_bytes() == before

        file.write_text('{\n"trigger": {}\n]')
        status, answer = put(host, {"trigger": {"label": "new"}})
        assert status == 400
        assert "line 3" in answer["error"]
        assert file.read_text() == '{\n"trigger": {}\n]'

        host.configure({"pollIntervalSeconds": 1})
        assert put(host, {"pollIntervalSeconds": 20})[0] == 200, "a patch can mend a bad value"


@pytest.mark.parametrize("editor", EDITORS)
def test_files_load_the_same_however_an_editor_saved_them(home, editor):
    (home / "config.json").write_bytes(EDITORS[editor](json.dumps(CONFIG, indent=2, ensure_ascii=False) + "\n"))
    config = load_config(home)
    assert config.trigger.label == "café"
    assert config.repos["web"].instructions == "Réponds 日本語"
    recipe = parse_recipe(EDITORS[editor](RECIPE), "brevi.toml")
    assert recipe.verify == ["make tést"]
    assert recipe.instructions == "Réponds\n日本語"


def test_a_syntax_error_in_a_recipe_names_its_line():
    with pytest.raises(InvalidError, match="line 2"):
        parse_recipe(EDITORS["Notepad"]('setup = "a"\nverify = make\n'), "brevi.toml")


def test_the_local_worker_takes_up_a_new_concurrency_at_once(home):
    remote, _ = make_remote(home / "web.git")
    agent = {"command": "exec", "args": ["echo started; sleep 600"]}
    with Host(home, {"repos": {"web": {"remote": str(remote)}}, "agent": agent}) as host:
        first = host.add_task()
        second = host.add_task()
        eventually(lambda: "started" in printed(host, first))
        assert "at capacity" in host.run(second)["queueReason"]
        assert put(host, {"sandbox": {"concurrency": 2}})[1]["applied"] == "live"
        eventually(lambda: "started" in printed(host, second))


def test_a_file_that_has_the_retired_server_host_opens_and_can_be_rid_of_it(home, caplog):
    (home / "config.json").write_text(json.dumps({"server": {"host": "0.0.0.0", "port": 4401}}))
    settings = Settings(home, Broadcast())
    assert settings.config.server.port == 4401
    assert "server.host is not a setting" in caplog.text
    settings.update({"server": {"host": None}})
    assert json.loads((home / "config.json").read_text()) == {"server": {"port": 4401}}
