"""Grok's own CLI, in headless mode. Its events have the shape of Claude Code's."""

import uuid
from pathlib import Path

import tomli_w

from brevi_worker.agents import failures
from brevi_worker.agents.adapter import CannotLaunchError, Launch
from brevi_worker.agents.claude import ClaudeTranscript
from brevi_worker.agents.conversations import has_conversation
from brevi_worker.agents.task import AgentTask, Failure
from brevi_worker.proxy.providers.provider import Refusal
from brevi_worker.proxy.routes import ModelRoute, route_to
from brevi_worker.sandbox.spec import HOME

DEFAULT_MODEL = "grok-4.6"

# Trusting the folder would have it read AGENTS.md, but would also run the repository's hooks and MCP servers.
_RULES = "Before you start, read AGENTS.md in /workspace if there is one, and follow it."
_FLAGS = ("--always-approve", "--no-plan", "--rules", _RULES)
_HEADLESS = ("--prompt-file", "/dev/stdin", "--verbatim", "--output-format", "streaming-messages-json")
_FEATURES_OFF = (
    *("remote_fetch", "managed_config", "feedback", "ask_user_question", "image_gen", "video_gen"),
    *("title_refresh", "turn_summary", "session_recap"),  # each is a model call that nobody reads
)


def launch(task: AgentTask, program: Path, home: Path | None, *, interactive: bool = False) -> Launch:
    route = route_to("xai", task.config)
    if route is None:
        raise CannotLaunchError(Failure("login", "Grok has no credential; set XAI_API_KEY, or run `grok login`."))
    resumed = has_conversation(home, ".grok/sessions/*/{}/chat_history.jsonl", task.session_id)
    session_id = task.session_id if resumed and task.session_id else str(uuid.uuid4())
    session = ["--resume" if resumed else "--session-id", session_id]
    model = task.config.model or DEFAULT_MODEL
    options = [] if interactive else [*_HEADLESS, *task.config.args]
    return Launch(
        name="Grok",
        provider="grok",
        argv=[str(program), *_FLAGS, "--model", model, "--effort", task.config.orchestrator_effort, *session, *options],
        routes=[route],
        resumed=resumed,
        steering="interrupt",
        transcript=GrokTranscript(session_id),
        env={"GROK_HOME": f"{HOME}/.grok"},
        home_files={".grok/config.toml": _settings(route, model)},
    )


def _settings(route: ModelRoute, model: str) -> str:
    # The entry has the model's own name, since a resumed conversation would otherwise go back to the built-in one.
    entry = {"model": model, "base_url": route.local_url, "env_key": route.variable, "api_backend": "responses"}
    return tomli_w.dumps(
        {
            "cli": {"auto_update": False},
            "models": dict.fromkeys(["default", "session_summary", "image_description", "web_search"], model),
            "model": {model: entry},
            "compat": {other: {"hooks": False, "mcps": False} for other in ("claude", "cursor")},
            "features": dict.fromkeys(_FEATURES_OFF, False),
        }
    )


class GrokTranscript(ClaudeTranscript):
    def failure(self, refusal: Refusal | None) -> Failure | None:
        """Grok sets no codes, so the cause is that of the provider's own answer."""
        if (said := self.complaint()) is None:
            return None
        cause = refusal.cause if refusal else "other"
        if cause == "no-credit":
            return failures.no_credit("grok", said)
        if cause == "login":
            return failures.dead_login("grok", said)
        return failures.usage_limit("grok", said) if cause == "usage-limit" else failures.other_failure("grok", said)
