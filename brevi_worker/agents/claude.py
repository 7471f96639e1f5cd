"""Claude Code, in print mode with its stream of JSON events."""

import json
import uuid
from pathlib import Path

from brevi.protocol.runs import CostModelUsage
from brevi_worker.agents import failures
from brevi_worker.agents.adapter import (
    CannotLaunchError,
    Event,
    Launch,
    Transcript,
    count_at,
    object_at,
    text_at,
)
from brevi_worker.agents.conversations import has_conversation
from brevi_worker.agents.task import AgentTask, Failure
from brevi_worker.proxy.providers.provider import Refusal
from brevi_worker.proxy.routes import ModelRoute, route_to
from brevi_worker.sandbox.spec import WORKSPACE

MAX_USAGE_ROWS = 1000

_FLAGS = (
    *("--permission-mode", "bypassPermissions"),
    # The repository's settings, hooks and MCP servers stay unread. Its CLAUDE.md comes in through --add-dir.
    *("--add-dir", WORKSPACE, "--setting-sources", "user", "--strict-mcp-config"),
)
_PRINT = (
    "-p",
    "--verbose",
    "--output-format",
    "stream-json",
    "--input-format",
    "stream-json",
    "--replay-user-messages",
)
_ENV = {
    "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # so that the result comes once, after every subagent
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
}
_ORCHESTRATOR_PROMPT = (
    "Plan the change yourself, then hand the edits to the `implementer` subagent with a brief that stands alone: "
    "it has not seen the ticket. Review what it did before you finish."
)
_IMPLEMENTER = {
    "description": "Makes the code changes of a plan and runs the checks. Use it for all implementation work.",
    "prompt": (
        "Carry out the brief in /workspace, following the repository's conventions. Run the checks that cover "
        "your change. Report what you changed, what you ran, and anything left undone."
    ),
}
_LIMIT_KINDS: dict[str, failures.LimitKind] = {"five_hour": "five-hour", "seven_day": "weekly"}


def launch(task: AgentTask, program: Path, home: Path | None, *, interactive: bool = False) -> Launch:
    route = route_to("anthropic", task.config)
    if route is None:
        fix = "set ANTHROPIC_API_KEY, or CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`"
        raise CannotLaunchError(Failure("login", f"Claude has no credential; {fix}."))
    resumed = has_conversation(home, ".claude/projects/*/{}.jsonl", task.session_id)
    session_id = task.session_id if resumed and task.session_id else str(uuid.uuid4())
    session = ["--resume" if resumed else "--session-id", session_id]
    options = [] if interactive else [*_PRINT, *task.config.args]
    return Launch(
        name="Claude",
        provider="claude",
        argv=[str(program), *_FLAGS, *session, *_model_flags(task), *options],
        routes=[route],
        resumed=resumed,
        steering="stdin",
        transcript=ClaudeTranscript(session_id),
        env=_ENV,
        # Written each time, since set-up ran the repository's code in this home.
        home_files=_first_run_answers(route) if interactive else {".claude/settings.json": "{}"},
    )


def _first_run_answers(route: ModelRoute) -> dict[str, str]:
    """To the four screens that would stand between a terminal and the conversation."""
    state = {
        "hasCompletedOnboarding": True,
        "projects": {WORKSPACE: {"hasTrustDialogAccepted": True}},
        "customApiKeyResponses": {"approved": [route.placeholder[-20:]], "rejected": []},
    }
    settings = {"skipDangerousModePermissionPrompt": True}
    return {".claude.json": json.dumps(state), ".claude/settings.json": json.dumps(settings)}


def _model_flags(task: AgentTask) -> list[str]:
    config = task.config
    flags = ["--model", config.model or config.orchestrator_model, "--effort", config.orchestrator_effort]
    if config.model or not task.delegates:
        return flags
    agents = json.dumps({"implementer": _IMPLEMENTER | {"model": config.implement_model}})
    return [*flags, "--agents", agents, "--append-system-prompt", _ORCHESTRATOR_PROMPT]


class ClaudeTranscript(Transcript):
    """Failures are told by the codes that the CLI sets, never by words, which a ticket could supply."""

    def __init__(self, session_id: str | None = None) -> None:
        super().__init__()
        self.session_id = session_id
        self._result: Event = {}
        self._error_code = ""
        self._rejection: Event = {}

    def read(self, event: Event) -> None:
        kind = event.get("type")
        if kind == "result":
            self._read_result(event)
        elif kind == "assistant" and not event.get("parent_tool_use_id"):
            self.has_result = False
            self._error_code = text_at(event, "error")
        elif kind == "system" and event.get("subtype") == "init":
            self.has_result = False
        elif kind == "rate_limit_event":
            info = object_at(event, "rate_limit_info")
            self._rejection = info if info.get("status") == "rejected" else {}

    def complaint(self) -> str | None:
        """What the result says went wrong, if it is an error."""
        if not self._result.get("is_error") and not text_at(self._result, "subtype").startswith("error"):
            return None
        errors = self._result.get("errors")
        return self.final_message or (str(errors[0]) if errors and isinstance(errors, list) else "")

    def failure(self, refusal: Refusal | None) -> Failure | None:
        if (said := self.complaint()) is None:
            return None
        result = self._result
        status = result.get("api_error_status")
        if self._error_code == "billing_error" or status == 402:
            return failures.no_credit("claude", said)
        if self._error_code == "authentication_failed" or status == 401:
            return failures.dead_login("claude", said)
        if self._error_code == "rate_limit" or status == 429 or result.get("api_error") == "usage_limit_reached":
            window = text_at(self._rejection, "rateLimitType")
            kind = next((kind for name, kind in _LIMIT_KINDS.items() if window.startswith(name)), None)
            return failures.usage_limit("claude", said, kind or "unknown", count_at(self._rejection, "resetsAt"))
        return failures.other_failure("claude", said or text_at(result, "subtype"))

    def _read_result(self, event: Event) -> None:
        self.has_result = True
        self._result = event
        self.final_message = text_at(event, "result")
        # Every other figure in the stream is repeated per block, leaves out subagents, or runs on across a resume.
        by_model = object_at(event, "model_usage_since_last_result")
        self.reported_usage += [_usage(model, object_at(by_model, model)) for model in by_model]
        del self.reported_usage[MAX_USAGE_ROWS:]


def _usage(model: str, figures: Event) -> CostModelUsage:
    cost = figures.get("costUSD")
    is_priced = isinstance(cost, int | float) and 0 <= cost < 1e9 and figures.get("costBasis") != "unknown"
    return CostModelUsage(
        model=model[:200],
        input_tokens=count_at(figures, "inputTokens"),
        output_tokens=count_at(figures, "outputTokens"),
        cache_read_tokens=count_at(figures, "cacheReadInputTokens"),
        cache_write_tokens=count_at(figures, "cacheCreationInputTokens"),
        cost_usd=cost if is_priced else None,
    )
