"""What every adapter in the registry must do. tests/worker/agents/test_real_clis.py runs each CLI itself."""

import json
import subprocess
import sys
from pathlib import PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brevi.integrations.connector import ModelConnector
from brevi.integrations.registry import CONNECTORS
from brevi.protocol.settings.config import AgentConfig, Config
from brevi.protocol.v1.tasks import RunOrder
from brevi.protocol.work.runs import RaceCandidate
from brevi.rules.activity import steps_of
from brevi.rules.agents import AGENTS, CLI_AGENTS, adapter_for, agent_problem, credential_fields
from brevi.rules.agents.adapter import Endpoint, LaunchRequest
from brevi.rules.agents.stored_steps import pack_steps
from brevi.rules.scheduling.labels import LabelChoices, choices_of
from brevi.rules.scheduling.orders import agent_for
from brevi_worker.proxy.routes import every_route

SECRET = "the-real-credential"
SESSION = "7b1f0c1e-0000-4000-8000-000000000000"
ENDPOINT = Endpoint("http://127.0.0.1:3128/model", "MODEL_API_KEY", "a-placeholder")

every_agent = pytest.mark.parametrize("adapter", AGENTS.values(), ids=AGENTS)
every_cli = pytest.mark.parametrize("adapter", CLI_AGENTS.values(), ids=CLI_AGENTS)


def request_for(adapter, model=None, **fields):
    credentials = dict.fromkeys(credential_fields()[adapter.name][:1], SECRET)
    config = AgentConfig(command=adapter.name, args=["--own-flag"], model=model, **credentials)
    return LaunchRequest(config, "/opt/program", [ENDPOINT], "/workspace", "/home/sandbox", SESSION, **fields)


@every_agent
def test_its_name_chooses_it_as_a_command_a_path_and_a_label(adapter):
    assert adapter_for(adapter.name) is adapter
    assert adapter_for(f"/opt/bin/{adapter.name}-beta") is adapter
    assert choices_of([f"agent:{adapter.name}"]).agent == adapter.name
    assert RaceCandidate(number=1, agent=adapter.name, status="green").agent == adapter.name


@every_agent
def test_it_says_what_it_lacks_until_it_is_set_up(adapter):
    assert adapter.name in agent_problem(AgentConfig(command=adapter.name))
    assert agent_problem(request_for(adapter).config) is None
    assert bool(adapter.login_advice) == bool(adapter.provider)
    assert adapter.reviewer in (None, *CLI_AGENTS)


@every_agent
def test_its_connector_saves_a_credential_that_its_provider_takes(adapter):
    providers = {each.name: each.provider for each in CONNECTORS if issubclass(each, ModelConnector)}
    assert providers.get(adapter.connector) == adapter.provider
    assert [route.provider.name for route in every_route(request_for(adapter).config)] == (
        [adapter.provider] if adapter.provider else []
    )


@every_agent
@pytest.mark.parametrize("is_interactive", [False, True])
def test_a_launch_holds_no_credential_and_writes_only_in_the_home(adapter, is_interactive):
    launch = adapter.launch(request_for(adapter, is_interactive=is_interactive))
    assert SECRET not in repr(launch)
    assert ("--own-flag" in launch.argv) != is_interactive
    for path in map(PurePosixPath, [*launch.home_files, *launch.hidden]):
        assert not path.is_absolute()
        assert ".." not in path.parts


@every_cli
def test_a_worker_is_sent_its_credential_and_no_other(adapter):
    every_field = {name for names in credential_fields().values() for name in names}
    config = Config(
        agent=AgentConfig(
            command=adapter.name, claude_subscription="chosen", **dict.fromkeys(every_field, '{"key": "k"}')
        )
    )
    sent = agent_for(config, RunOrder(), None, LabelChoices(), with_review=False)
    assert {name for name in every_field if getattr(sent, name)} == set(credential_fields()[adapter.name])


@every_cli
def test_a_cli_runs_its_program_on_the_chosen_model(adapter):
    launch = adapter.launch(request_for(adapter, model="chosen-model"))
    assert launch.argv[0] == "/opt/program"
    assert "chosen-model" in repr(launch)


@every_agent
def test_it_resumes_a_conversation_if_it_keeps_any(adapter):
    request = request_for(adapter, resumes=True)
    if adapter.conversation_files:
        assert SESSION in adapter.conversation_files.format(SESSION)
        assert adapter.new_transcript(request).session_id == SESSION
        assert adapter.launch(request) != adapter.launch(request_for(adapter))
    else:
        assert not adapter.is_interruptible  # an interrupt would lose its work


NAMES = st.sampled_from(
    """assistant user result system init api_retry rate_limit_event rejected rate_limit text thinking tool_use
    tool_result Write Edit Agent TodoWrite thread.started turn.failed item.started item.completed error
    command_execution file_change todo_list""".split()  # noqa: SIM905
)
KEYS = st.sampled_from(
    """type subtype result error errors is_error api_error_status rate_limit_info status resetsAt costUSD inputTokens
    model_usage_since_last_result thread_id text name input content edits todos new_string command exit_code changes
    items path tool_use_result structuredPatch""".split()  # noqa: SIM905
)
VALUES = st.recursive(
    NAMES | st.integers() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=4,
)
PARTS = st.builds(lambda kind, rest: rest | {"type": kind}, NAMES, st.dictionaries(KEYS, VALUES, max_size=4))
EVENTS = st.builds(lambda event, part: event | {"item": part, "message": {"content": [part]}}, PARTS, PARTS) | PARTS


@settings(max_examples=200)
@given(EVENTS)
def test_an_event_of_any_shape_gives_plain_steps_and_no_failure_without_a_result(event):
    for adapter in AGENTS.values():
        line = {"type": "agent", "event": event, "steps": pack_steps(adapter.steps(event), event)}
        assert all(isinstance(step.text, str) for step in steps_of(json.loads(json.dumps(line))))
        if transcript := adapter.new_transcript(request_for(adapter)):
            transcript.read(event)
            assert transcript.failure(None) is None or transcript.has_result


def test_the_command_line_can_read_steps_without_pydantic():
    script = "import sys, brevi.rules.activity; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
