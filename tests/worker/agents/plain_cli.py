"""An agent's CLI as a person runs it, without brevi's settings, to compare brevi's runs with."""

import json

from brevi.protocol.settings.config import AgentConfig
from brevi_worker.proxy.routes import route_to
from brevi_worker.sandbox.spec import WORKSPACE, Egress

_CLAUDE_STATE = json.dumps({"projects": {WORKSPACE: {"hasTrustDialogAccepted": True}}})
_CODEX_SETTINGS = f"""
model_provider = "double"
features.plugins = false
analytics.enabled = false
projects."{WORKSPACE}".trust_level = "trusted"
[model_providers.double]
name = "double"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
"""
_GROK_SETTINGS = """
cli.auto_update = false
auth.preferred_method = "api_key"
endpoints = { xai_api_base_url = "$XAI_BASE_URL", cli_chat_proxy_base_url = "$XAI_BASE_URL" }
features = { remote_fetch = false, managed_config = false, title_refresh = false, turn_summary = false }
"""
_PROVIDERS = {"claude": "anthropic", "codex": "openai", "grok": "xai"}
_SCRIPTS = {
    "grok": f"mkdir -p ~/.grok; cat > ~/.grok/config.toml <<END{_GROK_SETTINGS}END\n"
    "grok --trust --always-approve --prompt-file /dev/stdin",
    "claude": f"echo '{_CLAUDE_STATE}' > ~/.claude.json; "
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1 "
    "claude -p --permission-mode bypassPermissions",
    "codex": f"mkdir -p ~/.codex; cat > ~/.codex/config.toml <<END{_CODEX_SETTINGS}END\n"
    "codex exec --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust -",
}


async def run_plain(bench, config: AgentConfig):
    """Run it on the bench's workspace, which it trusts. The sandbox only gives it the same paths as under brevi."""
    route = route_to(_PROVIDERS[config.command], config, config.command)
    spec = bench.spec(models=[route], egress=Egress())
    done = await bench.sandboxes.capture(spec, ["sh", "-c", _SCRIPTS[config.command]], stdin=b"Do the thing")
    assert done.exit_code == 0, done
