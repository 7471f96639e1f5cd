"""When a Claude subscription may be used: once its owner has read the notice and chosen it, by Claude Code alone."""

from pathlib import PurePath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from brevi.protocol.settings.config import AgentConfig

TOKEN_PREFIX = "sk-ant-oat"  # of a login's access token, and of what `claude setup-token` prints
PROGRAM = "claude"  # the only one that is given it. A wrapper or a fork goes by another name
TOKEN_FIELD = "claude_code_oauth_token"
_KEY_FIELDS = ("anthropic_api_key", "anthropic_auth_token")

NOTICE = (
    "Anthropic's terms, as widely quoted, keep subscription logins for ordinary use of its own programs, and forbid "
    "other developers to collect, store or relay them. brevi would store yours, and relay it for unattended runs of "
    "Claude Code, which may put your account at risk. An API key has no such limit. "
    "The terms: https://code.claude.com/docs/en/legal-and-compliance"
)
HOW_TO_CHOOSE = "`brevi connect claude --subscription`"
UNCHOSEN = (
    "The saved Claude subscription is not used until you choose it; "
    f"connect an API key with `brevi connect claude --key`, or read the terms and keep it with {HOW_TO_CHOOSE}."
)
NOT_A_KEY = f"is a Claude subscription's token; connect an API key, or read the terms with {HOW_TO_CHOOSE}"
_OTHER_PROGRAM = (
    f"A Claude subscription serves only Claude Code itself; set agent.command to `{PROGRAM}`, "
    "or connect an API key with `brevi connect claude --key`."
)


def is_token(text: str) -> bool:
    """Whether a text holds a subscription's token, whatever it was given as."""
    return TOKEN_PREFIX in text


def awaits_choice(agent: "AgentConfig") -> bool:
    """Whether the settings hold a subscription that nobody has chosen, as an earlier version may have saved."""
    return bool(agent.claude_code_oauth_token) and not agent.claude_subscription


def barred_fields(agent: "AgentConfig", command: str) -> list[str]:
    """The fields that hold a subscription which the agent `command` must not be given."""
    barred = [name for name in _KEY_FIELDS if is_token(getattr(agent, name))]
    if agent.claude_code_oauth_token and (awaits_choice(agent) or PurePath(command).name != PROGRAM):
        barred.append(TOKEN_FIELD)
    return barred


def why_barred(agent: "AgentConfig", command: str) -> str | None:
    """One sentence on why the saved subscription does not serve `command`. None if there is none, or it does."""
    barred = barred_fields(agent, command)
    if TOKEN_FIELD in barred:
        return UNCHOSEN if awaits_choice(agent) else _OTHER_PROGRAM
    return f"The saved key {NOT_A_KEY}." if barred else None
