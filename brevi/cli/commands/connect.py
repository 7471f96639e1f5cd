"""brevi connect"""

import os
import shutil
import subprocess
import sys

import click

from brevi.cli.host.client import Host, route
from brevi.cli.inputs.secret_input import read_secret
from brevi.cli.output.screen import Part, Screen, Style, json_option, print_json
from brevi.protocol.documents import Json
from brevi.protocol.errors import BreviError, InvalidError
from brevi.rules.providers import DISCOVERY_VARIABLES, SLOTS, Provider, provider_named

CONNECT = "/api/connect"
STATES: dict[str, tuple[str, Style]] = {
    "connected": ("connected", "good"),
    "disconnected": ("not connected", "dim"),
    "auth-error": ("needs you", "bad"),
    "refresh-failing": ("retrying", "warn"),
}


# Stray arguments are taken rather than refused by click, which would print them: one may be a key.
@click.command(context_settings={"allow_extra_args": True})
@click.argument("name", metavar="[PROVIDER]", required=False)
@click.option("--key", "pasting", is_flag=True, help="Read a key from a hidden prompt, or from stdin.")
@click.option("--disconnect", is_flag=True, help="Forget the provider's credential.")
@json_option
def connect(name: str | None, pasting: bool, disconnect: bool, as_json: bool) -> None:
    """Connect linear, github, claude, codex, grok or r2. Without PROVIDER, show what is connected.

    It tries the logins on this machine, then the browser, and then asks for a key. The provider checks a credential
    before it is saved.
    """
    provider = _chosen(name, pasting, disconnect)
    with Host() as host:
        if name is None:
            _show_statuses(host, as_json)
            return
        if provider is None:
            detail = _disconnect_r2(host) if disconnect else _connect_r2(host)
        elif disconnect or pasting:
            detail = _send_key(host, provider, "" if disconnect else _ask_for_key(provider))
        else:
            detail = _run_chain(host, provider)
    if as_json:
        print_json({"provider": provider or "r2", "detail": detail})
    else:
        Screen().paragraph((f"{SLOTS[provider].title if provider else 'R2'}: ", "bold"), detail)


def _chosen(name: str | None, pasting: bool, disconnect: bool) -> Provider | None:
    """None for R2, or for no provider at all."""
    provider, is_r2 = provider_named(name or ""), (name or "").lower() == "r2"
    if click.get_current_context().args:
        raise InvalidError("A key is never taken as an argument, where others can see it; use --key, and paste it.")
    if not (provider or is_r2) and (name is not None or pasting or disconnect):
        raise InvalidError("Name one of linear, github, claude, codex, grok and r2, as in `brevi connect github`.")
    if pasting and (disconnect or is_r2):
        raise InvalidError(f"--key does not go with {'--disconnect' if disconnect else 'r2'}; leave it out.")
    return provider


def _run_chain(host: Host, provider: Provider) -> str:
    from brevi.cli.host import sign_in  # http.server is slow to import

    port = (host.get("/api/config")["server"]["port"] or None) if provider == "linear" else None
    environment = {name: os.environ[name] for name in DISCOVERY_VARIABLES[provider] if name in os.environ}
    step = host.call("POST", route(CONNECT, provider), {"environment": environment, "port": port})
    match step["status"]:
        case "connected":
            return str(step["detail"])
        case "device":
            return sign_in.finish_device_flow(host, step)
        case "redirect":
            return sign_in.finish_redirect(host, step["url"], port)
    if not sys.stdin.isatty():
        raise BreviError(f"{step['reason']} To use a key, pipe it to `brevi connect {_typed(provider)} --key`.")
    Screen(sys.stderr).paragraph("", step["reason"])
    return _send_key(host, provider, _ask_for_key(provider))


def _ask_for_key(provider: Provider) -> str:
    kinds = {"github": "token", "anthropic": "API key, or token from `claude setup-token`"}
    return read_secret(f"{SLOTS[provider].title} {kinds.get(provider, 'API key')}")


def _send_key(host: Host, provider: Provider, key: str) -> str:
    result = host.call("PUT", "/api/settings/credentials", {SLOTS[provider].request_key: key})["results"][provider]
    if not result["ok"]:
        raise BreviError(result["detail"].rstrip(".") + ".")
    return str(result["detail"])


def _connect_r2(host: Host) -> str:
    status = host.get(route(CONNECT, "r2"))
    # It logs in here and not in the host, so that the person sees the link when no browser opens.
    must_log_in = not status["loggedIn"] and "error" not in status and shutil.which("wrangler")
    if must_log_in and subprocess.run(["wrangler", "login"], cwd=host.home, stdout=sys.stderr).returncode:
        raise BreviError("`wrangler login` did not finish; try again, or give the host CLOUDFLARE_API_TOKEN.")
    outcome = host.call("POST", route(CONNECT, "r2"))
    if outcome["status"] != "connected":
        raise BreviError(outcome.get("reason") or outcome["detail"])
    return f"Evidence goes to the bucket {outcome['r2']['bucket']}, public at {outcome['r2']['publicBaseUrl']}"


def _disconnect_r2(host: Host) -> str:
    host.call("PUT", "/api/settings", {"patch": {"r2": None}})
    return "Disconnected. The bucket and its files stay public until you delete them."


def _show_statuses(host: Host, as_json: bool) -> None:
    statuses, r2 = host.get(CONNECT), host.get("/api/config")["r2"]
    is_set_up = r2["bucket"] and r2["publicBaseUrl"]  # asking wrangler would take seconds
    statuses["r2"] = {"state": "connected", "source": r2["bucket"]} if is_set_up else {"state": "disconnected"}
    if as_json:
        print_json(statuses)
        return
    screen = Screen()
    screen.table(["provider", "status", "from"], [_row(name, status) for name, status in statuses.items()])
    for name, status in statuses.items():
        if "error" in status:
            screen.paragraph((f"{_typed(name)}: ", "bold"), status["error"], "warn")
    screen.line(("`brevi connect PROVIDER` connects one.", "dim"))


def _row(name: str, status: Json) -> list[Part]:
    return [_typed(name), STATES[status["state"]], status.get("source", "")]


def _typed(provider: str) -> str:
    return "claude" if provider == "anthropic" else provider
