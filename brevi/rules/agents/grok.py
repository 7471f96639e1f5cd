"""Grok's own CLI, in headless mode. Its events have the shape of Claude Code's."""

import json
from collections.abc import Iterator
from itertools import islice

import tomli_w

from brevi.rules.agents.adapter import (
    AgentAdapter,
    AgentStep,
    Endpoint,
    Launch,
    LaunchRequest,
    Transcript,
    in_workspace,
)
from brevi.rules.agents.claude import ClaudeTranscript, Tools, message_steps
from brevi.rules.agents.events import Event, count_at, object_at, objects_at, text_at
from brevi.rules.refusals import Refusal

TOOLS = {
    "run_terminal_command": ("Run", "command"),
    "read_file": ("Read", "target_file"),
    "write": ("Write", "file_path"),
    "search_replace": ("Edit", "file_path"),
    "grep": ("Search", "pattern"),
    "list_dir": ("List", "target_directory"),
    "spawn_subagent": ("Delegate", "description"),
    "todo_write": ("Plan", "todos"),
}

# Where the object in a tool's report keeps its words.
_REPORT_TEXTS = ("raw_output", "tool_output_for_prompt", "summary_for_prompt", "message", "content", "text")
_MAX_MATCHES = 500
_MAX_PATH_CHARS = 200

_FLAGS = ("--always-approve", "--no-plan")
_HEADLESS = ("--prompt-file", "/dev/stdin", "--verbatim", "--output-format", "streaming-messages-json")
_FEATURES_OFF = (
    *("remote_fetch", "managed_config", "feedback", "ask_user_question", "image_gen", "video_gen"),
    *("title_refresh", "turn_summary", "session_recap"),  # each is a model call that nobody reads
)


class Grok(AgentAdapter):
    """Trusts the workspace, under a policy that gives it only the base's hooks and servers."""

    name = "grok"
    title = "Grok"
    provider = "xai"
    connector = "grok"
    login_advice = "set XAI_API_KEY, or run `grok login`"
    npm_package = "@xai-official/grok"
    conversation_files = ".grok/sessions/*/{}/chat_history.jsonl"
    takes_guidance = True
    own_variables = ("GROK_",)
    is_interruptible = True

    def launch(self, request: LaunchRequest) -> Launch:
        from brevi.rules.agents.grok_guidance import POLICY, POLICY_TARGET, GrokProject  # only workers load it

        config = request.config
        project = GrokProject(request.guidance, request.workspace)
        argv = [request.program, *_FLAGS, "--effort", config.orchestrator_effort]
        argv += ["--model", config.model] if config.model else []
        argv += ["--resume" if request.resumes else "--session-id", request.session_id]
        if not request.is_interactive:
            argv += [*_HEADLESS, *config.args]
        env = {"GROK_HOME": f"{request.home}/.grok", "GROK_FOLDER_TRUST": "0"}  # 0: it trusts without asking
        if not project.allows_subagents:
            env["GROK_SUBAGENTS"] = "0"  # headless, it takes no notice of --no-subagents
        return Launch(
            argv=argv,
            env=env,
            home_files={".grok/config.toml": _settings(request.endpoints[0], config.model)},
            base=project.base,
            system_files={POLICY_TARGET: POLICY},
            notes=project.notes,
        )

    def new_transcript(self, request: LaunchRequest) -> Transcript:
        return GrokTranscript(request.session_id)

    def steps(self, event: Event) -> Iterator[AgentStep]:
        return grok_steps(event, TOOLS)


def _settings(endpoint: Endpoint, model: str | None) -> str:
    """Its config.toml. The endpoints serve each of its built-in models, and so whichever is its default."""
    settings: Event = {
        "cli": {"auto_update": False},
        "auth": {"preferred_method": "api_key"},  # or it would ask the proxy about the key, and be refused
        "endpoints": dict.fromkeys(["xai_api_base_url", "cli_chat_proxy_base_url"], endpoint.url),
        "session": {"load_envrc": False},  # it would run the tree's script at each start
        "features": dict.fromkeys(_FEATURES_OFF, False),
    }
    if model:
        # The entry has the model's own name, since a resumed conversation would otherwise go back to the built-in one.
        entry = {"model": model, "base_url": endpoint.url, "env_key": endpoint.key_variable, "api_backend": "responses"}
        settings["model"] = {model: entry}
        settings["models"] = dict.fromkeys(["default", "session_summary", "image_description", "web_search"], model)
    return tomli_w.dumps(settings)


class GrokTranscript(ClaudeTranscript):
    """Follows Grok's events, which differ from Claude's in having no error codes."""

    def failure(self, refusal: Refusal | None) -> Refusal | None:
        """The cause is that of the provider's own answer."""
        said = self.error_text()
        return None if said is None else Refusal(refusal.cause if refusal else "other", said)


def grok_steps(event: Event, tools: Tools) -> Iterator[AgentStep]:
    """The steps of an event in Claude Code's format, where a tool's result is a report in JSON and not plain text."""
    for step in message_steps(event, tools):
        if step.kind == "result":
            report = _parsed_report(step.text)
            words = _words_of(report)
            if words is not None:
                step.text = words
                step.failed = step.failed or (report["type"] == "Bash" and bool(report.get("exit_code")))
        yield step


def _parsed_report(text: str) -> Event:
    """A tool's report. A call that never reached its tool has a list of one instead."""
    try:
        report = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    if isinstance(report, list) and len(report) == 1:
        report = report[0]
    return report if isinstance(report, dict) else {}


def _words_of(report: Event) -> str | None:
    """What a person should read of a tool's report. None for a kind that is not known, which is shown as it came."""
    match report.get("type"):
        case "Bash":
            return text_at(report, "output_for_prompt").removeprefix("exit: 0\n")
        case "GrepSearch":
            return "\n".join(islice(_matching_lines(report), _MAX_MATCHES))
        case "ReadFile" | "SearchReplace" | "ListDir" | "Todo" | "content":
            # The other field is named for the outcome, such as FileNotFound, and holds a text or an object.
            outcome = next((key for key in report if key != "type"), "")
            texts = (text_at(object_at(report, outcome), key) for key in _REPORT_TEXTS)
            return text_at(report, outcome) or next(filter(None, texts), None)
    return None


def _matching_lines(report: Event) -> Iterator[str]:
    """A search's matches, each as path:number:line."""
    for file in objects_at(report, "file_matches"):
        path = in_workspace(text_at(file, "path"))[:_MAX_PATH_CHARS]
        for found in objects_at(file, "matches"):
            yield f"{path}:{count_at(found, 'line_number')}:{text_at(found, 'content')}"
