"""Codex, through `codex exec --json`."""

import re
from pathlib import Path

import tomli_w

from brevi_worker.agents import failures
from brevi_worker.agents.adapter import CannotLaunchError, Event, Launch, Transcript, object_at, text_at
from brevi_worker.agents.conversations import has_conversation, is_session_id
from brevi_worker.agents.task import AgentTask, Failure
from brevi_worker.proxy.providers.provider import Refusal
from brevi_worker.proxy.routes import ModelRoute, route_to
from brevi_worker.sandbox.spec import HOME, WORKSPACE

# bubblewrap is the sandbox. Codex's own would leave it unable to write, and it would still exit 0.
_NO_SANDBOX = "--dangerously-bypass-approvals-and-sandbox"


def launch(task: AgentTask, program: Path, home: Path | None, *, interactive: bool = False) -> Launch:
    config = task.config
    route = route_to("openai", config)
    if route is None:
        raise CannotLaunchError(Failure("login", "Codex has no credential; set OPENAI_API_KEY, or run `codex login`."))
    resumed = has_conversation(home, ".codex/sessions/*/*/*/rollout-*-{}.jsonl*", task.session_id)
    session_id = task.session_id if resumed else None
    model = config.review_model if task.is_review else config.model
    options = [_NO_SANDBOX, *(["--model", model] if model else [])]
    if not interactive:
        options += ["--skip-git-repo-check", *([] if task.is_review else config.args)]
    command = ["resume", *options, session_id] if session_id else options
    effort = config.review_effort if task.is_review else config.orchestrator_effort
    return Launch(
        name="Codex",
        provider="codex",
        argv=[str(program), *command] if interactive else [str(program), "exec", "--json", *command, "-"],
        routes=[route],
        resumed=resumed,
        steering="interrupt",
        transcript=CodexTranscript(session_id),
        env={"CODEX_HOME": f"{HOME}/.codex"},
        # A terminal asks about the folder unless it is trusted, and trust would load the repository's settings.
        hidden=[".codex"] if interactive else [],
        home_files={".codex/config.toml": _settings(route, effort, interactive)},
    )


def _settings(route: ModelRoute, effort: str, interactive: bool) -> str:
    # A provider of our own, because the built-in one first spends seconds trying a WebSocket.
    provider = {"name": "brevi", "base_url": route.local_url, "env_key": route.variable, "wire_api": "responses"}
    projects = {WORKSPACE: {"trust_level": "trusted"}} if interactive else {}
    return tomli_w.dumps(
        {
            "model_provider": "brevi",
            "model_reasoning_effort": effort,
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": {"plugins": False},
            "projects": projects,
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
        refusal = refusal or Refusal("other")
        if refusal.cause == "no-credit" or said.startswith("Quota exceeded"):
            return failures.no_credit("codex", said)
        if refusal.cause == "login":
            return failures.dead_login("codex", refusal.message or said)
        if refusal.cause == "usage-limit" or re.match(r"You.ve hit your usage limit", said):
            return failures.usage_limit("codex", said, refusal.limit, refusal.resets_at)
        return failures.other_failure("codex", said)
