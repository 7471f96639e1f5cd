"""The settings in config.json, and a repository's brevi.toml."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from brevi.protocol.base import Shape, empty_list
from brevi.protocol.settings.commits import CommitOverrides, CommitsConfig
from brevi.protocol.settings.model_access import CustomHeaders
from brevi.protocol.settings.team import GroupName, encrypted, team_origin

MASK = "***"


@dataclass(frozen=True)
class Secret:
    """Marks a setting that is never shown, and is masked in logs. This mark is the only list of secrets."""

    is_login_file: bool = False  # it holds a CLI's JSON file, whose keys and tokens are the secrets
    goes_with: str | None = None  # it holds the headers that are sent with this connector's credential


@dataclass(frozen=True)
class SavedBy:
    """Marks a part of a credential. Only that connector saves it, once its service has accepted it."""

    connector: str  # or "*", for the one that the section is named after


def _http_url(url: str) -> str:
    parts = urlsplit(url)
    if url and not (parts.scheme in ("http", "https") and parts.hostname):
        raise ValueError("must be an http(s) URL")
    return url.rstrip("/")


def _site_url(url: str) -> str:
    parts = urlsplit(url)
    if not url or not url.isprintable() or " " in url or parts.port == 0 or re.search("[@?#]", url):
        raise ValueError("must be the address of its front page, such as https://git.example.com, with no login")
    return url


def _jira_site(url: str) -> str:
    """The site of any address that a person copies from Jira, with or without its scheme."""
    url = url.strip()
    if not url:
        return ""
    parts = urlsplit(url if "://" in url else f"https://{url}")
    path = "" if parts.netloc.lower().endswith(".atlassian.net") else parts.path
    return _site_url(_http_url(f"{parts.scheme}://{parts.netloc.lower()}{path}"))


def _forge_name(name: str) -> str:
    # The two endings name a forge's other queues in the outbox.
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,31}", name) or name.endswith(("-pull", "-posts")):
        raise ValueError("must be up to 32 lower-case letters, digits and hyphens, not ending in -pull or -posts")
    return name


def _time_of_day(text: str) -> str:
    if text and not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", text):
        raise ValueError("must be a time on the 24-hour clock, such as 08:30")
    return text and text.zfill(5)


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not contain a NUL character")
    return text


Trimmed = Annotated[str, StringConstraints(strip_whitespace=True)]
Url = Annotated[Trimmed, AfterValidator(_http_url)]
PortNumber = Annotated[int, Field(ge=0, le=65535)]
Argument = Annotated[str, AfterValidator(_no_nul)]
OneOrMany = Annotated[list[Argument], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Variables = dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], Argument]


class Recipe(Shape):
    """How a repository is set up and checked. None means "not said here"; an empty list means "nothing"."""

    # Each tool's version: "3.12" for any 3.12.x, a range such as ">=18,<21", or "" for any.
    tools: dict[str, Argument] | None = None
    setup: OneOrMany | None = None
    start: OneOrMany | None = None
    verify: OneOrMany | None = None
    covers: dict[str, OneOrMany] | None = None  # for a command of `verify`, the only paths whose change it checks
    reports: OneOrMany | None = None
    known_failures: OneOrMany | None = None
    network: OneOrMany | None = None
    env: Variables | None = None
    instructions: str | None = None


class TrainOverrides(Shape):
    """What one repository sets of `train` for itself."""

    enabled: bool | None = None


class RepoConfig(Recipe):
    """A repository that brevi works on, with any of its recipe that the operator has set here."""

    remote: Annotated[Trimmed, StringConstraints(pattern=r"^[^-\x00][^\x00]*$")]  # owner/name, a git URL or a path
    default_branch: str | None = None
    projects: list[str] = Field(default_factory=empty_list)
    path: str | None = None
    dev_command: str | None = None
    dev_url: str | None = None
    demo: Literal["auto", "always", "never"] = "auto"
    issues: bool = False
    stack: bool = False
    commits: CommitOverrides | None = None
    train: TrainOverrides | None = None
    setup_secrets: Annotated[Variables, Secret()] = Field(default_factory=dict)


class LinearConfig(Shape):
    """The Linear account, and where Linear is."""

    api_key: Annotated[Trimmed, Secret(), SavedBy("linear")] = ""
    refresh_token: Annotated[Trimmed, Secret(), SavedBy("linear")] = ""
    token_expires_at: Annotated[str, SavedBy("linear")] = ""
    webhook_secret: Annotated[Trimmed, Secret()] = ""
    team_keys: list[str] = Field(default_factory=empty_list)
    any_member: bool = False
    api_url: Url = "https://api.linear.app/graphql"
    web_url: Url = "https://linear.app"
    uploads_url: Url = "https://uploads.linear.app"


class JiraConfig(Shape):
    """The Jira Cloud site, the account there, and the projects whose tickets count."""

    api_token: Annotated[Trimmed, Secret(), SavedBy("jira")] = ""
    site: Annotated[str, AfterValidator(_jira_site)] = ""
    email: Trimmed = ""
    projects: list[Trimmed] = Field(default_factory=empty_list)
    any_member: bool = False
    webhook_secret: Annotated[Trimmed, Secret()] = ""
    gateway_url: Url = "https://api.atlassian.com"


class GithubConfig(Shape):
    """The GitHub account, any App that works in its place, and where GitHub is."""

    token: Annotated[Trimmed, Secret(), SavedBy("github")] = ""
    refresh_token: Annotated[Trimmed, Secret(), SavedBy("github")] = ""
    token_expires_at: Annotated[str, SavedBy("github")] = ""
    # These are saved apart from the token, so that connecting either leaves the other alone.
    app_id: Annotated[Trimmed, Field(coerce_numbers_to_str=True), SavedBy("github --app")] = ""
    app_private_key: Annotated[Trimmed, Secret(), SavedBy("github --app")] = ""
    webhook_secret: Annotated[Trimmed, Secret()] = ""
    sign_in_client_id: Trimmed = ""
    sign_in_client_secret: Annotated[Trimmed, Secret()] = ""
    api_url: Url = "https://api.github.com"
    web_url: Url = "https://github.com"


class ForgeConfig(Shape):
    """A forge other than GitHub, and the account there."""

    kind: Trimmed  # one of `brevi.integrations.registry.FORGE_KINDS`
    url: Annotated[Url, AfterValidator(_site_url)]
    token: Annotated[Trimmed, Secret(), SavedBy("*")] = ""
    webhook_secret: Annotated[Trimmed, Secret()] = ""
    sign_in_client_id: Trimmed = ""
    sign_in_client_secret: Annotated[Trimmed, Secret()] = ""


class AgentCredentials(Shape):
    """Each model provider's API key or subscription, and the address where it is good."""

    anthropic_api_key: Annotated[Trimmed, Secret(), SavedBy("anthropic")] = ""
    anthropic_auth_token: Annotated[Trimmed, Secret(), SavedBy("anthropic")] = ""  # a gateway's bearer token
    claude_cloud_auth_json: Annotated[Trimmed, Secret(is_login_file=True), SavedBy("anthropic")] = ""  # a CloudAccess
    claude_code_oauth_token: Annotated[Trimmed, Secret(), SavedBy("anthropic")] = ""
    codex_api_key: Annotated[Trimmed, Secret(), SavedBy("codex")] = ""
    codex_auth_json: Annotated[Trimmed, Secret(is_login_file=True), SavedBy("codex")] = ""
    xai_api_key: Annotated[Trimmed, Secret(), SavedBy("grok")] = ""
    grok_auth_json: Annotated[Trimmed, Secret(is_login_file=True), SavedBy("grok")] = ""
    anthropic_base_url: Url = "https://api.anthropic.com"
    openai_base_url: Url = "https://api.openai.com/v1"
    chatgpt_base_url: Url = "https://chatgpt.com/backend-api/codex"  # where a ChatGPT login is good
    xai_base_url: Url = "https://api.x.ai/v1"
    anthropic_headers: Annotated[CustomHeaders, Secret(goes_with="anthropic")] = Field(default_factory=dict)
    openai_headers: Annotated[CustomHeaders, Secret(goes_with="codex")] = Field(default_factory=dict)
    claude_variables: Variables = Field(default_factory=dict)  # that name the models at `anthropic_base_url`


class AgentConfig(AgentCredentials):
    """Which agent runs, on which models, and with which credentials."""

    # Not among the credentials, since whoever lends one to a run must not choose for its owner.
    claude_subscription: Annotated[Literal["", "chosen"], SavedBy("anthropic")] = ""
    command: Annotated[Trimmed, StringConstraints(min_length=1)] = "claude"
    args: list[Argument] = Field(default_factory=empty_list)  # for `exec`, the shell command
    model: str | None = None
    orchestrator_model: str = ""  # here and below, empty leaves the choice to the CLI
    implement_model: str = ""
    orchestrator_effort: Literal["low", "medium", "high"] = "high"
    codex_review: bool = True
    review_model: str = ""
    review_effort: Literal["minimal", "low", "medium", "high"] = "high"
    verify_rounds: int = Field(default=3, ge=0, le=20)


class SandboxConfig(Shape):
    """A worker's slots, and the limits of each sandbox."""

    concurrency: int = Field(default=1, ge=1, le=64)
    timeout_minutes: float = Field(default=240, gt=0)
    retention_hours: float = Field(default=24, ge=0)
    stall_minutes: float = Field(default=30, gt=0)
    max_disk_gib: float = Field(default=50, gt=0)
    min_free_gib: float | None = Field(default=None, ge=0, le=2**20)
    run_disk_gib: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    memory_mib: int | None = Field(default=None, gt=0)
    tmp_mib: int | None = Field(default=None, ge=1, le=2**30)
    private_hosts: list[str] = Field(default_factory=empty_list)
    read_only_paths: list[str] = Field(default_factory=empty_list)
    tools_channel_url: Url = ""  # a mirror of conda-forge; empty for conda-forge itself


class Certificate(Shape):
    """The operator's own TLS certificate."""

    cert_file: str
    key_file: str


class FleetConfig(Shape):
    """The listener that remote workers dial."""

    host: Trimmed = ""
    port: PortNumber = 4410
    heartbeat_timeout_seconds: int = Field(default=45, ge=30, le=600)
    reconnect_grace_seconds: int = Field(default=120, ge=10, le=3600)
    tls: Literal["auto", "off"] | Certificate = "auto"
    public_url: Url = ""


class MemoryConfig(Shape):
    """How much is remembered of a repository from one run to the next."""

    enabled: bool = True
    max_entries: int = Field(default=60, ge=1, le=500)
    max_chars: int = Field(default=8000, ge=200, le=50_000)


class RestartConfig(Shape):
    """Whether and how often an interrupted or waiting run is tried again."""

    auto: bool = True
    max_attempts: int = Field(default=5, ge=1)
    probe_interval_minutes: float = Field(default=15, gt=0)


class ArchiveConfig(Shape):
    """When finished runs leave the list."""

    after_days: float = Field(default=30, ge=0)
    merged_after_days: float = Field(default=7, ge=0)
    closed_ticket_after_days: float = Field(default=7, ge=0)


class R2Config(Shape):
    """The public bucket for evidence."""

    bucket: Trimmed = ""
    public_base_url: Url = ""


class ConnectConfig(Shape):
    """The OAuth apps, or the relay, for signing in through the browser."""

    api_base: Url = ""
    github_client_id: Trimmed = ""
    linear_client_id: Trimmed = ""
    linear_client_secret: Annotated[Trimmed, Secret()] = ""


class TriggerConfig(Shape):
    """What makes a ticket brevi's."""

    label: Annotated[Trimmed, StringConstraints(min_length=1)] = "brevi"


class ServerConfig(Shape):
    """The management listener, which is always on loopback."""

    port: PortNumber = 4400


class BudgetConfig(Shape):
    """The caps on spending."""

    ticket_usd: float = Field(default=25, ge=0)
    daily_usd: float = Field(default=200, ge=0)


class AutopilotConfig(Shape):
    """What is mended on an open pull request without being asked."""

    ci: bool = True
    reviews: bool = True
    conflicts: bool = True
    bots: list[Trimmed] = Field(default_factory=empty_list)
    max_rounds: int = Field(default=5, ge=1, le=100)
    quiet_seconds: float = Field(default=30, ge=0, le=3600)


class TrainConfig(Shape):
    """Whether green changes are proven together and on a moved base, and how soon."""

    enabled: bool = True
    quiet_seconds: float = Field(default=60, ge=0, le=86_400)


class ApiConfig(Shape):
    """The listener that serves /api/v1 to other machines."""

    host: Trimmed = ""
    port: PortNumber = 4420
    tls: Literal["auto", "off"] | Certificate = "auto"
    requests_per_minute: int = Field(default=600, ge=1)


class TeamConfig(Shape):
    """The dashboard at one address, and how people sign in there. It is off while `url` is empty."""

    url: Annotated[Url, AfterValidator(team_origin)] = ""
    host: Annotated[Trimmed, StringConstraints(min_length=1)] = "127.0.0.1"
    port: PortNumber = 4430
    tls: Literal["auto", "off"] | Certificate = "auto"
    session_days: int = Field(default=7, ge=1, le=365)
    oidc_issuer: Annotated[Url, AfterValidator(encrypted)] = ""
    oidc_name: Trimmed = ""
    oidc_client_id: Trimmed = ""
    oidc_client_secret: Annotated[Trimmed, Secret()] = ""
    oidc_scopes: list[Trimmed] = Field(default_factory=empty_list)
    oidc_groups_claim: Trimmed = "groups"
    admin_groups: list[GroupName] = Field(default_factory=empty_list)
    member_groups: list[GroupName] = Field(default_factory=empty_list)
    viewer_groups: list[GroupName] = Field(default_factory=empty_list)
    claude_owner: Trimmed = ""  # here and below, the person whose subscription it is; empty for the operator
    chatgpt_owner: Trimmed = ""
    grok_owner: Trimmed = ""


class NotifyConfig(Shape):
    """Where people are told that a run needs them."""

    urls: Annotated[list[Trimmed], Secret()] = Field(default_factory=empty_list)
    digest_at: Annotated[Trimmed, AfterValidator(_time_of_day)] = ""


class Config(Shape):
    """The whole of config.json."""

    config_version: Literal[1] = 1
    linear: LinearConfig = Field(default_factory=LinearConfig)
    jira: JiraConfig = Field(default_factory=JiraConfig)
    github: GithubConfig = Field(default_factory=GithubConfig)
    forges: dict[Annotated[str, AfterValidator(_forge_name)], ForgeConfig] = Field(default_factory=dict)
    repos: dict[str, RepoConfig] = Field(default_factory=dict)
    agent: AgentConfig = Field(default_factory=AgentConfig)
    sandbox: SandboxConfig = Field(default_factory=SandboxConfig)
    fleet: FleetConfig = Field(default_factory=FleetConfig)
    memory: MemoryConfig = Field(default_factory=MemoryConfig)
    restart: RestartConfig = Field(default_factory=RestartConfig)
    archive: ArchiveConfig = Field(default_factory=ArchiveConfig)
    r2: R2Config = Field(default_factory=R2Config)
    connect: ConnectConfig = Field(default_factory=ConnectConfig)
    trigger: TriggerConfig = Field(default_factory=TriggerConfig)
    server: ServerConfig = Field(default_factory=ServerConfig)
    budget: BudgetConfig = Field(default_factory=BudgetConfig)
    commits: CommitsConfig = Field(default_factory=CommitsConfig)
    autopilot: AutopilotConfig = Field(default_factory=AutopilotConfig)
    train: TrainConfig = Field(default_factory=TrainConfig)
    api: ApiConfig = Field(default_factory=ApiConfig)
    team: TeamConfig = Field(default_factory=TeamConfig)
    notify: NotifyConfig = Field(default_factory=NotifyConfig)
    poll_interval_seconds: int = Field(default=15, ge=10)

    @property
    def is_shared(self) -> bool:
        """Whether the host works for more people than its operator."""
        return bool(self.team.url) or self.linear.any_member or self.jira.any_member

    @property
    def site_tokens(self) -> dict[str, tuple[str, str]]:
        """The URL and the token of each service that has no address until a person gives one, by connector."""
        tokens = {name: (forge.url, forge.token) for name, forge in self.forges.items()}
        return tokens | {"jira": (self.jira.site, self.jira.api_token)}

    @property
    def forge_urls(self) -> dict[str, str]:
        return {name: forge.url for name, forge in self.forges.items()}
