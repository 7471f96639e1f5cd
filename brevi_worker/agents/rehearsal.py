"""Can an agent's CLI work here? It is launched as for a run, and a stand-in model has it run a command, at no cost."""

import tempfile
from pathlib import Path

import trio

from brevi.protocol.settings.config import AgentConfig
from brevi_worker.agents.failures import quote
from brevi_worker.agents.launching import CannotLaunchError, open_sandbox, plan_launch
from brevi_worker.agents.stand_in_model import StandInModel
from brevi_worker.agents.task import AgentTask
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.pipes import Tail
from brevi_worker.sandbox.spec import WORKSPACE, SandboxError, SandboxSpec

REHEARSAL_SECONDS = 60

_MADE_FILE = "made-by-the-agent"
_PROMPT = "Run the command."
_KEY = "for-the-stand-in-model"


async def rehearse(sandboxes: Sandboxes, settings: AgentConfig) -> str | None:
    """None if the agent ran the command in a sandbox, or else a clause that says why not."""
    model = StandInModel(f"touch {WORKSPACE}/{_MADE_FILE}")
    with tempfile.TemporaryDirectory(prefix="brevi-rehearsal-") as workspace, trio.move_on_after(REHEARSAL_SECONDS):
        async with model.serving():
            try:
                complaint = await _run(sandboxes, Path(workspace), _pointed_at(model.url, settings))
            except (CannotLaunchError, SandboxError) as error:
                return str(error).removesuffix(".")
        if await trio.Path(workspace, _MADE_FILE).exists():
            return None
        return quote(model.tool_output or complaint)
    return f"no result in {REHEARSAL_SECONDS} seconds"


def _pointed_at(url: str, settings: AgentConfig) -> AgentConfig:
    """Settings with the same program, arguments and model, and none of the credentials or addresses."""
    return AgentConfig(
        command=settings.command,
        args=settings.args,
        model=settings.model,
        anthropic_api_key=_KEY,
        codex_api_key=_KEY,
        xai_api_key=_KEY,
        anthropic_base_url=url,
        openai_base_url=url,
        xai_base_url=url,
    )


async def _run(sandboxes: Sandboxes, workspace: Path, config: AgentConfig) -> str:
    """Run the agent to its end, and return what it complained of."""
    plan = plan_launch(sandboxes, SandboxSpec(workspace=workspace), AgentTask(config=config, prompt=_PROMPT))
    message_format = plan.adapter.message_format
    prompt = message_format.encode(_PROMPT, "prompt") if message_format else _PROMPT.encode()
    errors = Tail()
    async with open_sandbox(sandboxes, plan) as sandbox:
        launch = plan.launch
        exit_code = await sandbox.run(
            launch.argv, stdin=prompt, stdout=Tail().write, stderr=errors.write, env=launch.env
        )
    return find_complaint(errors.data.decode(errors="replace")) or f"exit code {exit_code}"


def find_complaint(output: str) -> str:
    """The line of a failed program's output that most likely says why."""
    lines = output.strip().splitlines() or [""]
    return next((line for line in lines if "error" in line.lower()), lines[-1])[:200]
