"""Codex, through `codex exec --json`."""

import re
from pathlib import Path

import pydantic_core
import tomli_w

from brevi_worker.agents import failures
from brevi_worker.agents.adapter import CannotLaunchError, Event, Launch, Transcript, count_at, object_at, text_at
from brevi_worker.agents.conversations import has_conversation, is_session_id
from brevi_worker.agents.task import AgentTask, Failure
from brevi_worker.sandbox.routes import ModelRoute, Refusal, openai_route
from brevi_worker.sandbox.spec import HOME

# bubblewrap is the sandbox. Codex's own would leave it unable to write, and it would still exit 0.
_FLAGS = ("--dangerously-bypass-approvals-and-sandbox", "--skip-git-repo-check")


def launch(task: AgentTask, program: Path, home: Path | None) -> Launch:
    route = openai_route(task.config)
    if route is None:
        found = "has a ChatGPT login, which brevi cannot use" if task.config.codex_auth_json else "has no credential"
        raise CannotLaunchError(Failure("login", f"Codex {found}; set OPENAI_API_KEY."))
    resumed = has_conversation(home, ".codex/sessions/*/*/*/rollout-*-{}.jsonl*", task.session_id)
    session_id = task.session_id if resumed else None
    options = [*_FLAGS, *(["--model", task.config.model] if task.config.model else []), *task.config.args]
    command = ["resume", *options, session_id] if session_id else options
    return Launch(
        name="Codex",
        provider="codex",
        argv=[str(program), "exec", "--json", *command, "-"],
        routes=[route],
        resumed=resumed,
        transcript=CodexTranscript(session_id),
        env={"CODEX_HOME": f"{HOME}/.codex"},
        home_files={".codex/config.toml": _settings(route, task.config.orchestrator_effort)},
    )


def _settings(route: ModelRoute, effort: str) -> str:
    # A provider of our own, because the built-in one first spends seconds trying a WebSocket.
    provider = {"name": "brevi", "base_url": route.local_url, "env_key": route.variable, "wire_api": "responses"}
    return tomli_w.dumps(
        {
            "model_provider": "brevi",
            "model_reasoning_effort": effort,
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": {"plugins": False},
            "model_providers": {"brevi": provider},
        }
    )


class CodexTranscript(Transcript):
    """Its usage figures are left unread: they name no model, run on across a resume and skip failed turns."""

    def __init__(self, session_id: str | None = None) -> None:
        super().__init__()
        self.session_id = session_id
        self._error: str | None = None

    def read(self, event: Event) -> None:
        kind = event.get("type")
        if kind == "thread.started" and is_session_id(thread := text_at(event, "thread_id")):
            self.session_id = thread
        elif kind == "turn.started":
            self.has_result = False
        elif kind == "item.completed" and (item := object_at(event, "item")).get("type") == "agent_message":
            self.final_message = text_at(item, "text")
        elif kind in ("turn.completed", "turn.failed"):
            self.has_result = True
            self._error = text_at(object_at(event, "error"), "message") if kind == "turn.failed" else None

    def failure(self, refusal: Refusal | None) -> Failure | None:
        """Codex gives its reason as text only, so the provider's own answer is read beside it."""
        if (said := self._error) is None:
            return None
        status = refusal.status if refusal else None
        error = _error_in(refusal.body) if refusal else {}
        if "insufficient_quota" in (error.get("code"), error.get("type")) or said.startswith("Quota exceeded"):
            return failures.no_credit("codex", said)
        if status == 401:
            return failures.dead_login("codex", text_at(error, "message") or said)
        if status == 429 or re.match(r"You.ve hit your usage limit", said):
            return failures.usage_limit("codex", said, resets_at_epoch=count_at(error, "resets_at"))
        return failures.other_failure("codex", said)


def _error_in(body: bytes) -> Event:
    try:
        answer = pydantic_core.from_json(body)
    except ValueError:
        return {}
    return object_at(answer, "error") if isinstance(answer, dict) else {}
