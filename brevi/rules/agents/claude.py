"""Claude Code, in print mode with its stream of JSON events."""

import json
from collections.abc import Iterator, Mapping

from brevi.rules.agents.adapter import (
    AgentAdapter,
    AgentStep,
    Launch,
    LaunchRequest,
    ReportedUsage,
    Transcript,
    in_workspace,
    plan_step,
)
from brevi.rules.agents.events import Event, count_at, object_at, objects_at, text_at
from brevi.rules.agents.guidance import BASE
from brevi.rules.refusals import LimitKind, Refusal

MAX_USAGE_ROWS = 1000

# By a tool's name: its verb, and the input that says what it acts on.
Tools = Mapping[str, tuple[str, str]]
TOOLS = {
    "Bash": ("Run", "command"),
    "Read": ("Read", "file_path"),
    "Write": ("Write", "file_path"),
    "Edit": ("Edit", "file_path"),
    "MultiEdit": ("Edit", "file_path"),
    "NotebookEdit": ("Edit", "notebook_path"),
    "Grep": ("Search", "pattern"),
    "Glob": ("Find", "pattern"),
    "WebFetch": ("Fetch", "url"),
    "WebSearch": ("Search", "query"),
    "Agent": ("Delegate", "description"),
    "Task": ("Delegate", "description"),
    "TodoWrite": ("Plan", "todos"),
}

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
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # so that the result comes once, after every subagent
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",  # the account's own connectors
}
_SETTINGS = {
    "enableAllProjectMcpServers": True,
    "skipDangerousModePermissionPrompt": True,
    "skipWebFetchPreflight": True,  # it asks Anthropic about each host, and the sandbox has a list of its own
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
_LIMIT_KINDS: dict[str, LimitKind] = {"five_hour": "five-hour", "seven_day": "weekly"}
_NO_OUTPUT = "(Bash completed with no output)"


class StreamJsonMessages:
    """Messages on Claude's stdin. It repeats each one on stdout as it takes it into the conversation."""

    def encode(self, text: str, message_id: str) -> bytes:
        message = {"type": "user", "uuid": message_id, "message": {"role": "user", "content": text}}
        return json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"

    def echoed_id(self, event: Event) -> str | None:
        is_echo = event.get("type") == "user" and event.get("isReplay")
        return text_at(event, "uuid") if is_echo else None


class Claude(AgentAdapter):
    """Plans, and hands the edits to a subagent, unless `agent.model` is set."""

    name = "claude"
    title = "Claude"
    provider = "anthropic"
    connector = "anthropic"
    login_advice = "set ANTHROPIC_API_KEY, or run `brevi connect claude`"
    npm_package = "@anthropic-ai/claude-code"
    is_installed_by_default = True
    reviewer = "codex"
    conversation_files = ".claude/projects/*/{}.jsonl"
    first_message_mark = b'"type":"user"'  # on a cloud, it makes the file and then spends a while probing models
    takes_guidance = True
    own_variables = ("ANTHROPIC_", "CLAUDE_")
    writes_ccusage_transcripts = True
    message_format = StreamJsonMessages()

    def launch(self, request: LaunchRequest) -> Launch:
        from brevi.rules.agents.claude_guidance import ENV_SCRIPT, ClaudeProject  # only workers load it

        project = ClaudeProject(request.guidance, request.workspace)
        argv = [request.program, "--permission-mode", "bypassPermissions", "--settings", json.dumps(_SETTINGS)]
        # Settings, hooks, servers, skills and subagents come from the copy of the base. Those in the home stay unread,
        # since set-up and the agent can write there.
        argv += ["--setting-sources", "project", "--project-config-root", BASE]
        argv += ["--resume" if request.resumes else "--session-id", request.session_id]
        argv += _model_flags(request)
        if not request.is_interactive:
            argv += [*_PRINT, *request.config.args]
        env = _ENV | _subagent_model(request)
        if ENV_SCRIPT in project.base.files:
            env["CLAUDE_ENV_FILE"] = f"{BASE}/{ENV_SCRIPT}"  # read before each of its commands
        return Launch(
            argv=argv,
            env=env,
            home_files={".claude.json": json.dumps(_first_run_answers(request))},
            base=project.base,
            notes=project.notes,
        )

    def new_transcript(self, request: LaunchRequest) -> Transcript:
        return ClaudeTranscript(request.session_id)

    def steps(self, event: Event) -> Iterator[AgentStep]:
        return message_steps(event, TOOLS)


def _first_run_answers(request: LaunchRequest) -> dict[str, object]:
    """The state that answers the screens which would stand between a terminal and the conversation."""
    return {
        "hasCompletedOnboarding": True,
        "projects": {folder: {"hasTrustDialogAccepted": True} for folder in (request.workspace, BASE)},
        "customApiKeyResponses": {"approved": [request.endpoints[0].placeholder[-20:]], "rejected": []},
    }


def _model_flags(request: LaunchRequest) -> list[str]:
    """With no model set none is named, so that Claude takes the default of the account."""
    config = request.config
    model = config.model or config.orchestrator_model
    flags = [*(["--model", model] if model else []), "--effort", config.orchestrator_effort]
    if config.model or not request.delegates:
        return flags
    agents = json.dumps({"implementer": _IMPLEMENTER})
    return [*flags, "--agents", agents, "--append-system-prompt", _ORCHESTRATOR_PROMPT]


def _subagent_model(request: LaunchRequest) -> dict[str, str]:
    """Hold every subagent to the user's choice, or else to the main model, whatever else is asked for."""
    model = request.config.model or request.config.implement_model
    return {"CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "1"} | ({"CLAUDE_CODE_SUBAGENT_MODEL": model} if model else {})


class ClaudeTranscript(Transcript):
    """Follows Claude's events. It tells failures apart by the CLI's codes, never by words that a ticket can supply."""

    def __init__(self, session_id: str | None = None) -> None:
        super().__init__(session_id)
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

    def error_text(self) -> str | None:
        """What the result says went wrong. None if it is not an error."""
        if not self._result.get("is_error") and not text_at(self._result, "subtype").startswith("error"):
            return None
        errors = self._result.get("errors")
        return self.final_message or (str(errors[0]) if errors and isinstance(errors, list) else "")

    def failure(self, refusal: Refusal | None) -> Refusal | None:
        said = self.error_text()
        if said is None:
            return None
        result = self._result
        status = result.get("api_error_status")
        if refusal and refusal.cause == "no-credit":  # the CLI takes a spending limit for some other error
            return Refusal("no-credit", refusal.message or said)
        if count_at(result, "api_error_status") >= 500:
            return Refusal("outage", said)
        if self._error_code == "billing_error" or status == 402:
            return Refusal("no-credit", said)
        if self._error_code == "authentication_failed" or status in (401, 403):
            return Refusal("login", said)
        if self._error_code == "rate_limit" or status == 429 or result.get("api_error") == "usage_limit_reached":
            window = text_at(self._rejection, "rateLimitType")
            kind = next((kind for name, kind in _LIMIT_KINDS.items() if window.startswith(name)), None)
            return Refusal("usage-limit", said, kind or "unknown", count_at(self._rejection, "resetsAt"))
        return Refusal("other", said or text_at(result, "subtype"))

    def _read_result(self, event: Event) -> None:
        self.has_result = True
        self._result = event
        self.final_message = text_at(event, "result")
        # Every other figure in the stream is repeated per block, leaves out subagents, or runs on across a resume.
        by_model = object_at(event, "model_usage_since_last_result")
        self.reported_usage += [_usage(model, object_at(by_model, model)) for model in by_model]
        del self.reported_usage[MAX_USAGE_ROWS:]


def _usage(model: str, figures: Event) -> ReportedUsage:
    """The CLI guesses a price for a model that it does not know; such a price is left out."""
    cost = figures.get("costUSD")
    is_priced = isinstance(cost, int | float) and 0 <= cost < 1e9 and figures.get("costBasis") != "unknown"
    return ReportedUsage(
        model=model[:200],
        input_tokens=count_at(figures, "inputTokens"),
        output_tokens=count_at(figures, "outputTokens"),
        cache_read_tokens=count_at(figures, "cacheReadInputTokens"),
        cache_write_tokens=count_at(figures, "cacheCreationInputTokens"),
        cost_usd=cost if is_priced else None,
    )


def message_steps(event: Event, tools: Tools) -> Iterator[AgentStep]:
    """The steps of an event in Claude Code's format, which other agents print too, with tools of their own."""
    kind = event.get("type")
    if kind == "system" and event.get("subtype") == "api_retry":
        cause = count_at(event, "error_status") or text_at(event, "error")
        yield AgentStep("problem", f"The model call failed ({cause}); trying again.")
    if kind not in ("assistant", "user"):
        return
    for block in objects_at(object_at(event, "message"), "content"):
        if step := _block_step(block, event, tools):
            step.delegated = bool(event.get("parent_tool_use_id"))
            yield step


def _block_step(block: Event, event: Event, tools: Tools) -> AgentStep | None:
    match block.get("type"):
        case "text" if event["type"] == "assistant":  # a user's text is the prompt
            return AgentStep("problem" if event.get("error") else "say", text_at(block, "text"))
        case "thinking":
            return AgentStep("thought", text_at(block, "thinking"))
        case "tool_use":
            return _call_step(block, tools)
        case "tool_result":
            return _result_step(block, event)
    return None


def _call_step(block: Event, tools: Tools) -> AgentStep:
    """A tool that is not in `tools` is shown by its name and its first input that is text."""
    name = text_at(block, "name")
    call_id = text_at(block, "id")
    inputs = object_at(block, "input")
    verb, key = tools.get(name, (name, ""))
    if verb == "Plan":
        todos = objects_at(inputs, key)
        return plan_step(call_id, [(todo.get("status") == "completed", text_at(todo, "content")) for todo in todos])
    texts = (text_at(inputs, each) for each in (key, *inputs))
    step = AgentStep("call", in_workspace(next(filter(None, texts), "")), verb, call_id)
    if verb == "Write":
        step.edits = [("", text_at(inputs, "content"))]
    elif verb == "Edit":
        edits = objects_at(inputs, "edits") or [inputs]
        step.edits = [(text_at(edit, "old_string"), text_at(edit, "new_string")) for edit in edits]
    elif verb == "Delegate":
        step.detail = text_at(inputs, "prompt")
    return step


def _result_step(block: Event, event: Event) -> AgentStep:
    text = text_at(block, "content") or "\n".join(text_at(part, "text") for part in objects_at(block, "content"))
    return AgentStep(
        "result",
        "" if text == _NO_OUTPUT else text.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>"),
        call_id=text_at(block, "tool_use_id"),
        patch=_applied_patch(object_at(event, "tool_use_result")),
        failed=bool(block.get("is_error")),
    )


def _applied_patch(result: Event) -> str:
    """Claude reports an edit again once it is made, now with its place in the file."""
    lines: list[str] = []
    for hunk in objects_at(result, "structuredPatch"):
        match hunk:
            case {"oldStart": int(old), "newStart": int(new), "lines": list(changed)}:
                lines.append(f"@@ -{old} +{new} @@")
                lines += [line for line in changed if isinstance(line, str)]
    return "\n".join(lines)
