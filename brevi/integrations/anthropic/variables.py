"""Claude Code's variables for a gateway, Bedrock and Vertex, read as it reads them."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from brevi.integrations.discovery import Environment, Found, headers_in, is_one_of, url_in
from brevi.protocol.base import explain
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import AgentCredentials
from brevi.protocol.settings.model_access import AwsIdentity, CloudAccess, GoogleIdentity
from brevi.rules import subscription

# No secrets: they say which models an account has, and which features its API lacks.
MODEL_VARIABLES = (
    "ANTHROPIC_MODEL",
    "ANTHROPIC_DEFAULT_*_MODEL*",
    "ANTHROPIC_SMALL_FAST_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
    "ANTHROPIC_BEDROCK_REGION_PREFIX",
    "ANTHROPIC_BETAS",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
    "DISABLE_PROMPT_CACHING",
)
_KEYS = {"ANTHROPIC_AUTH_TOKEN": "anthropic_auth_token", "ANTHROPIC_API_KEY": "anthropic_api_key"}
_UNSUPPORTED = ("CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_ANTHROPIC_AWS")
_BEDROCK_URLS = ("ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME")
_PROJECTS = ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT")
VARIABLES = (
    *(*_KEYS, "ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS", *MODEL_VARIABLES, *_UNSUPPORTED),
    *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_SKIP_BEDROCK_AUTH", *_BEDROCK_URLS, "AWS_REGION", "AWS_DEFAULT_REGION"),
    *("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"),
    *("CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_SKIP_VERTEX_AUTH", "ANTHROPIC_VERTEX_BASE_URL", *_PROJECTS),
    *("CLOUD_ML_REGION", "VERTEX_REGION_*", "GOOGLE_APPLICATION_CREDENTIALS"),
)


def read_access(environment: Environment, home: Path) -> Found | None:
    """The cloud that the variables choose, else their key or token. None if they hold neither."""
    for variable in _UNSUPPORTED:
        if _is_on(environment, variable):  # taking a key instead would send the code where the company does not
            raise InvalidError(f"brevi cannot use {variable}; unset it, and use an API key, Bedrock or Vertex.")
    if subscription.is_token(_first(environment, "ANTHROPIC_CUSTOM_HEADERS")):
        raise InvalidError(f"A value in ANTHROPIC_CUSTOM_HEADERS {subscription.NOT_A_KEY}.")
    for variable, read in (("CLAUDE_CODE_USE_BEDROCK", _bedrock), ("CLAUDE_CODE_USE_VERTEX", _vertex)):
        if _is_on(environment, variable):
            try:
                access = read(environment, home)
            except ValidationError as error:
                raise InvalidError(
                    f"The variables for {variable} are wrong ({explain(error)}); correct them."
                ) from error
            cloud_json = access.model_dump_json(exclude_defaults=True)
            return Found(AgentCredentials(claude_cloud_auth_json=cloud_json), access.title, vendor=access.cloud.title())
    return _key_or_token(environment)


def _key_or_token(environment: Environment) -> Found | None:
    """Given both, Claude Code sends both. A gateway's address, headers and model names travel with them."""
    names = [name for name in _KEYS if _key(environment, name)]
    if not names:
        return None
    settings: dict[str, object] = {_KEYS[name]: _key(environment, name) for name in names}
    source = " and ".join(names)
    url = url_in(environment, "ANTHROPIC_BASE_URL")
    if url:
        settings["anthropic_base_url"] = url
        source += " with ANTHROPIC_BASE_URL"
    companions = {
        "anthropic_headers": headers_in(environment, "ANTHROPIC_CUSTOM_HEADERS"),
        "claude_variables": _matching(environment, *MODEL_VARIABLES),
    }
    # Those of an earlier gateway must not go to this one, so with an address even none are stated.
    settings |= {name: value for name, value in companions.items() if value or url}
    return Found(AgentCredentials.model_validate(settings), source)


def _bedrock(environment: Environment, home: Path) -> CloudAccess:
    region = _first(environment, "AWS_REGION", "AWS_DEFAULT_REGION") or _profile_region(environment, home)
    token = _first(environment, "AWS_BEARER_TOKEN_BEDROCK")
    is_signed = not token and not _is_on(environment, "CLAUDE_CODE_SKIP_BEDROCK_AUTH")
    return CloudAccess(
        cloud="bedrock",
        region=region or "us-east-1",
        base_url=url_in(environment, _BEDROCK_URLS[0]) or url_in(environment, _BEDROCK_URLS[1]),
        bearer_token="" if is_signed else token or _key(environment, "ANTHROPIC_AUTH_TOKEN"),
        aws=_aws_identity(environment) if is_signed else None,
        headers=headers_in(environment, "ANTHROPIC_CUSTOM_HEADERS"),
        variables=_matching(environment, *MODEL_VARIABLES),
    )


def _aws_identity(environment: Environment) -> AwsIdentity:
    """In Claude Code's AWS SDK, a named profile wins over keys in the environment."""
    profile = _first(environment, "AWS_PROFILE")
    key_id = _first(environment, "AWS_ACCESS_KEY_ID")
    secret = _first(environment, "AWS_SECRET_ACCESS_KEY")
    if key_id and secret and not profile:
        token = _first(environment, "AWS_SESSION_TOKEN")
        return AwsIdentity(access_key_id=key_id, secret_access_key=secret, session_token=token)
    return AwsIdentity(
        profile=profile,
        config_file=_file(environment, "AWS_CONFIG_FILE"),
        credentials_file=_file(environment, "AWS_SHARED_CREDENTIALS_FILE"),
    )


def _profile_region(environment: Environment, home: Path) -> str:
    """The region of the profile in use, if AWS's config file states one."""
    import configparser  # here, since few hosts need it

    profile = _first(environment, "AWS_PROFILE") or "default"
    config = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
    with suppress(configparser.Error, UnicodeError):
        config.read(_file(environment, "AWS_CONFIG_FILE") or home / ".aws/config", encoding="utf-8-sig")
    return config.get(f"profile {profile}", "region", fallback="") or config.get(profile, "region", fallback="")


def _vertex(environment: Environment, home: Path) -> CloudAccess:
    project = _first(environment, *_PROJECTS)
    if not project:
        raise InvalidError("CLAUDE_CODE_USE_VERTEX is set, but no project; set ANTHROPIC_VERTEX_PROJECT_ID.")
    is_gateway = _is_on(environment, "CLAUDE_CODE_SKIP_VERTEX_AUTH")
    identity = GoogleIdentity(credentials_file=_file(environment, "GOOGLE_APPLICATION_CREDENTIALS"))
    return CloudAccess(
        cloud="vertex",
        region=_first(environment, "CLOUD_ML_REGION") or "us-east5",
        project=project,
        model_regions=_matching(environment, "VERTEX_REGION_*"),
        base_url=url_in(environment, "ANTHROPIC_VERTEX_BASE_URL"),
        bearer_token=_key(environment, "ANTHROPIC_AUTH_TOKEN") if is_gateway else "",
        google=None if is_gateway else identity,
        headers=headers_in(environment, "ANTHROPIC_CUSTOM_HEADERS"),
        variables=_matching(environment, *MODEL_VARIABLES),
    )


def _first(environment: Environment, *variables: str) -> str:
    """The value of the first of these that is set."""
    return next(filter(None, (environment.get(variable, "").strip() for variable in variables)), "")


def _is_on(environment: Environment, variable: str) -> bool:
    return _first(environment, variable).lower() in ("1", "true", "yes", "on")


def _key(environment: Environment, variable: str) -> str:
    """A key's value, unless it is a subscription's token under a key's name."""
    key = _first(environment, variable)
    return "" if subscription.is_token(key) else key


def _file(environment: Environment, variable: str) -> str:
    """A path that the worker will open, from another folder than this command's."""
    path = _first(environment, variable)
    if path and not path.startswith(("/", "~")):
        raise InvalidError(f"{variable} is a relative path, which a worker cannot follow; give the whole path.")
    return path


def _matching(environment: Environment, *patterns: str) -> dict[str, str]:
    return {name: value.strip() for name, value in environment.items() if value.strip() and is_one_of(name, patterns)}
