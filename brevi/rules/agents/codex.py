"""Codex, through `codex exec --json`."""

import re
import shlex
from collections.abc import Iterator

import tomli_w

from brevi.rules.agents.adapter import (
    AgentAdapter,
    AgentStep,
    Launch,
    LaunchRequest,
    Transcript,
    in_workspace,
    plan_step,
)
from brevi.rules.agents.events import Event, count_at, is_session_id, object_at, objects_at, text_at
from brevi.rules.agents.guidance import BASE
from brevi.rules.refusals import Refusal

# bubblewrap is the sandbox. Codex's own would leave it unable to write, and it would still exit 0.
_NO_SANDBOX = "--dangerously-bypass-approvals-and-sandbox"
# Codex would have a person approve each hook. These are the base commit's, and run in the sandbox.
_TRUST_HOOKS = "--dangerously-bypass-hook-trust"
_FILE_VERBS = {"add": "Write", "delete": "Delete"}
_MAX_UNWRAPPED_CHARS = 20_000  # shlex is slow on more


class Codex(AgentAdapter):
    """Works on tasks, and reviews other agents' work. It chooses the id of a new conversation itself."""

    name = "codex"
    title = "Codex"
    provider = "openai"
    connector = "codex"
    login_advice = "set OPENAI_API_KEY, or run `codex login`"
    npm_package = "@openai/codex"
    is_installed_by_default = True
    conversation_files = ".codex/sessions/*/*/*/rollout-*-{}.jsonl*"
    takes_guidance = True
    own_variables = ("CODEX_",)
    is_interruptible = True

    def launch(self, request: LaunchRequest) -> Launch:
        from brevi.rules.agents.codex_guidance import LINKED, CodexProject  # only workers load it

        config = request.config
        model = config.review_model if request.is_review else config.model
        project = CodexProject(request.guidance, request.workspace, is_review=request.is_review)
        options = [_NO_SANDBOX, *(["--model", model] if model else []), *([_TRUST_HOOKS] if project.has_hooks else [])]
        if not request.is_interactive:
            options += ["--skip-git-repo-check", *([] if request.is_review else config.args)]
        command = ["resume", *options, request.session_id] if request.resumes else options
        if not request.is_interactive:
            command = ["exec", "--json", *command, "-"]
        return Launch(
            argv=[request.program, *command],
            env={"CODEX_HOME": f"{request.home}/.codex"},
            # A terminal asks about the folder unless it is trusted, and trust would load the repository's settings.
            hidden=[".codex"] if request.is_interactive else [],
            home_files={".codex/config.toml": tomli_w.dumps(project.settings | _settings(request))},
            # Links to what the base lacks are made too: they replace whatever was left in the home.
            home_links={} if request.is_review else {path: f"{BASE}/{path}" for path in LINKED},
            base=project.base,
            notes=project.notes,
        )

    def new_transcript(self, request: LaunchRequest) -> Transcript:
        return CodexTranscript(request.session_id if request.resumes else None)

    def steps(self, event: Event) -> Iterator[AgentStep]:
        match event.get("type"):
            case "item.started":
                yield from _steps_at_start(object_at(event, "item"))
            case "item.completed":
                yield from _steps_at_end(object_at(event, "item"))
            case "error":  # a failed turn has one of these too, with the same words
                yield AgentStep("problem", text_at(event, "message"))


def _settings(request: LaunchRequest) -> Event:
    """brevi's part of config.toml. It names its own provider, as the built-in one spends seconds on a WebSocket."""
    config = request.config
    [endpoint] = request.endpoints
    provider = {"name": "brevi", "base_url": endpoint.url, "env_key": endpoint.key_variable, "wire_api": "responses"}
    return {
        "model_provider": "brevi",
        "model_reasoning_effort": config.review_effort if request.is_review else config.orchestrator_effort,
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        "features": {"plugins": False, "skill_mcp_dependency_install": False},
        "projects": {request.workspace: {"trust_level": "trusted"}} if request.is_interactive else {},
        "model_providers": {"brevi": provider},
    }


class CodexTranscript(Transcript):
    """Follows Codex's events, but not its usage: that names no model, runs on across a resume, and skips failures."""

    def __init__(self, session_id: str | None = None) -> None:
        super().__init__(session_id)
        self._error: str | None = None

    def read(self, event: Event) -> None:
        kind = event.get("type")
        item = object_at(event, "item")
        if kind == "thread.started" and is_session_id(text_at(event, "thread_id")):
            self.session_id = event["thread_id"]
        elif kind == "turn.started":
            self.has_result = False
        elif kind == "item.completed" and item.get("type") == "agent_message":
            self.final_message = text_at(item, "text")
        elif kind in ("turn.completed", "turn.failed"):
            self.has_result = True
            self._error = text_at(object_at(event, "error"), "message") if kind == "turn.failed" else None

    def failure(self, refusal: Refusal | None) -> Refusal | None:
        """Codex gives its reason as text only, so the provider's own answer is read beside it."""
        said = self._error
        if said is None:
            return None
        refusal = refusal or Refusal("other")
        if refusal.cause == "no-credit" or said.startswith("Quota exceeded"):
            return Refusal("no-credit", said)
        if refusal.cause == "login":
            return Refusal("login", refusal.message or said)
        if refusal.cause == "usage-limit" or re.match(r"You.ve hit your usage limit", said):
            return Refusal("usage-limit", said, refusal.limit, refusal.resets_at)
        return Refusal("other", said)


def _steps_at_start(item: Event) -> Iterator[AgentStep]:
    call_id = text_at(item, "id")
    match item.get("type"):
        case "command_execution":
            yield AgentStep("call", _without_shell(text_at(item, "command")), "Run", call_id)
        case "mcp_tool_call":
            yield AgentStep("call", text_at(item, "tool"), "Call", call_id)
        case "todo_list":
            todos = objects_at(item, "items")
            yield plan_step(call_id, [(bool(todo.get("completed")), text_at(todo, "text")) for todo in todos])


def _steps_at_end(item: Event) -> Iterator[AgentStep]:
    failed = bool(item.get("exit_code")) or item.get("status") == "failed"
    match item.get("type"):
        case "agent_message":
            yield AgentStep("say", text_at(item, "text"))
        case "reasoning":
            yield AgentStep("thought", text_at(item, "text"))
        case "command_execution" | "mcp_tool_call":
            output = text_at(item, "aggregated_output")
            if not output and (exit_code := count_at(item, "exit_code")):
                output = f"Exit code {exit_code}"
            yield AgentStep("result", output, call_id=text_at(item, "id"), failed=failed)
        case "file_change":
            for change in objects_at(item, "changes"):
                verb = _FILE_VERBS.get(text_at(change, "kind"), "Edit")
                yield AgentStep("call", in_workspace(text_at(change, "path")), verb, failed=failed)
        case "web_search":
            yield AgentStep("call", text_at(item, "query"), "Search")
        case "error" if _TRUST_HOOKS not in text_at(item, "message"):  # it reports that flag as an error
            yield AgentStep("problem", text_at(item, "message"))


def _without_shell(command: str) -> str:
    """The script in `/bin/bash -lc 'the script'`, which is how Codex reports a command."""
    try:
        words = shlex.split(command) if len(command) <= _MAX_UNWRAPPED_CHARS else []
    except ValueError:  # unbalanced quotes
        return command
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else command
