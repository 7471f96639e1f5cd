"""Asking a model provider whether it knows a key. No call here spends anything, or proves that there is credit."""

import httpx

from brevi.integrations.http import Call, Fault, Patience, Service, Vendor, object_of, status_line
from brevi.protocol.config import AgentCredentials

XAI_BLOCKS = ("api_key_blocked", "api_key_disabled", "team_blocked")
# Anthropic does not promise that a subscription token may list models.
NOT_FOR_SUBSCRIPTIONS = ("OAuth authentication is currently not supported", "scope requirement")


async def check_model_key(client: httpx.AsyncClient, credentials: AgentCredentials, patience: Patience) -> bool:
    """Checks the one credential that is set. False when the provider offers no way to.

    CredentialError means that it is bad. Any other ServiceError means that it could not be checked.
    """
    models, version = f"{credentials.anthropic_base_url}/v1/models?limit=1", {"anthropic-version": "2023-06-01"}
    if key := credentials.anthropic_api_key:
        vendor, url = Vendor("Anthropic", _find_fault, headers=version | {"x-api-key": key}), models
    elif key := credentials.claude_code_oauth_token:
        headers = version | _bearer(key) | {"anthropic-beta": "oauth-2025-04-20"}
        vendor, url = Vendor("Anthropic", _find_subscription_fault, headers=headers), models
    elif key := credentials.codex_api_key:
        vendor, url = (
            Vendor("OpenAI", _find_openai_fault, headers=_bearer(key)),
            f"{credentials.openai_base_url}/models",
        )
    elif key := credentials.xai_api_key:
        vendor, url = Vendor("xAI", _find_xai_fault, headers=_bearer(key)), f"{credentials.xai_base_url}/api-key"
    else:
        return False
    response = await Service(client, vendor, None, patience).send(Call("GET", httpx.URL(url), secrets=(key,)))
    return not _will_not_judge(response)


def _bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"}


def _message(response: httpx.Response) -> str:
    match object_of(response).get("error"):
        case {"message": str(message)} | str(message):
            return message
    return status_line(response)


def _find_fault(response: httpx.Response) -> Fault | None:
    if response.is_success:  # a captive portal or a wrong base URL says 200 to anything, but not in JSON
        return None if object_of(response) else Fault(400, "its answer is not the API's; check its base URL")
    return Fault(response.status_code, _message(response))


def _will_not_judge(response: httpx.Response) -> bool:
    return response.status_code in (401, 403) and any(sign in _message(response) for sign in NOT_FOR_SUBSCRIPTIONS)


def _find_subscription_fault(response: httpx.Response) -> Fault | None:
    return None if _will_not_judge(response) else _find_fault(response)


def _find_openai_fault(response: httpx.Response) -> Fault | None:
    is_restricted_key = response.status_code in (401, 403) and "Missing scopes" in _message(response)
    return None if is_restricted_key else _find_fault(response)


def _find_xai_fault(response: httpx.Response) -> Fault | None:
    if response.status_code == 400:
        return Fault(401, _message(response))
    blocks = [name.replace("_", " ") for name in XAI_BLOCKS if object_of(response).get(name)]
    return Fault(401, ", ".join(blocks)) if blocks else _find_fault(response)
