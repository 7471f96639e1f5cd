"""How the real Claude Code ends when Bedrock or Vertex refuses it."""

import subprocess
import uuid

import pytest

from brevi.integrations.discovery import discover
from brevi.protocol.settings.config import AgentConfig
from brevi_worker.agents.execution import run_agent
from brevi_worker.agents.task import AgentTask
from tests.doubles.clouds import BedrockDouble, VertexDouble, aws_error, google_error
from tests.doubles.model_server import ModelServer, Say
from tests.repos import write_files
from tests.worker.sandbox.bench import Bench


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    subprocess.run(["git", "init", "-q", bench.workspace], check=True)
    return bench


@pytest.fixture
def model():
    with ModelServer([Say("Done")]) as server:
        yield server


@pytest.fixture
def run(bench, home):
    async def run(variables, **task):
        credentials = discover("anthropic", variables, home).credentials
        task = AgentTask(config=AgentConfig(**credentials.model_dump()), prompt="the task", **task)
        return await run_agent(bench.sandboxes, bench.spec(), task, bench.log)

    return run


def streamed(cloud):
    return [request for request in cloud.requests if "stream" in request.path]


async def test_keys_that_bedrock_does_not_know_end_it_at_once_as_a_login(run, model):
    with BedrockDouble(model) as bedrock:
        keys = bedrock.new_keys()
        bedrock.keys.clear()
        outcome = await run(bedrock.variables | keys)
    assert outcome.failure.code == "login"
    assert len(streamed(bedrock)) <= 3


async def test_a_project_with_no_billing_ends_it_at_once_as_no_credit(run, model):
    with VertexDouble(model) as vertex:
        vertex.answer_next(
            google_error(403, "PERMISSION_DENIED", "This API method requires billing to be enabled."), 99
        )
        outcome = await run(vertex.variables | {"CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "ANTHROPIC_AUTH_TOKEN": "token"})
    assert outcome.failure.code == "no-credit"
    assert len(streamed(vertex)) == 1


async def test_failed_probes_do_not_count_and_a_denied_default_gives_way_to_another_model(run, model):
    with BedrockDouble(model) as bedrock:
        bedrock.answer_next(aws_error(503, "ServiceUnavailableException", "Try again."), 99, match='"max_tokens":1,')
        denial = aws_error(
            403, "AccessDeniedException", "You don't have access to the model with the specified model ID."
        )
        bedrock.answer_next(aws_error(503, "ServiceUnavailableException", "Try again."), match="response-stream")
        bedrock.answer_next(denial, 2, match="response-stream")
        outcome = await run(bedrock.variables | {"AWS_BEARER_TOKEN_BEDROCK": bedrock.api_key})
    assert outcome.failure is None
    assert streamed(bedrock)[0].path != streamed(bedrock)[-1].path


async def test_a_conversation_that_was_stopped_before_its_first_message_starts_anew(run, bench, model):
    session = str(uuid.uuid4())
    route = f'{{"type":"api-request-route","credential":"cloud","sessionId":"{session}"}}\n'
    write_files(bench.home, {f".claude/projects/-workspace/{session}.jsonl": route})
    with BedrockDouble(model) as bedrock:
        outcome = await run(bedrock.variables | {"AWS_BEARER_TOKEN_BEDROCK": bedrock.api_key}, session_id=session)
    assert outcome.failure is None
    assert "the task" in model.requests[0].text
