"""A model provider as a sandbox sees it: a local URL and a placeholder in place of the credential."""

import secrets

from brevi.protocol.settings.config import AgentCredentials
from brevi.rules.refusals import Refusal
from brevi_worker.proxy.meter import Meter
from brevi_worker.proxy.providers.provider import Login, Provider
from brevi_worker.proxy.providers.registry import PROVIDERS

PORT = 3128
PORT_URL = f"http://127.0.0.1:{PORT}"


class CallWatcher:
    """What the model proxy tells the owner of a route. This base admits every call."""

    async def admit(self) -> None:
        """Return when a call may go out, or raise RequestRefusedError."""

    async def note_start(self, provider: Provider, meter: Meter) -> None:
        """A billed call is about to reach the provider."""

    def note_reply(self) -> None:
        """Some of a good answer has come."""

    def note_progress(self, provider: Provider, meter: Meter) -> None:
        """What a billed call is known to cost has grown."""

    def note_end(self, meter: Meter) -> None:
        """A call is no longer in flight. If `note_call` has not come by now, it costs nothing."""

    def note_call(self, provider: Provider, meter: Meter) -> None:
        """A call has ended, in any way but the provider's refusal."""

    def note_outcome(self, refusal: Refusal | None) -> None:
        """A call was refused or broke off, or with None, was answered in full."""


class ModelRoute:
    """One sandbox's way to one provider. It lasts one agent execution."""

    def __init__(self, provider: Provider, credentials: AgentCredentials, login: Login) -> None:
        form = provider.placeholder_form(login)
        self.provider = provider
        self.is_subscription = login.is_subscription
        self.local_url = f"{PORT_URL}/{provider.name}"
        self.variable = form.variable
        self.placeholder = f"{form.prefix}-brevi-placeholder-{secrets.token_hex(16)}"
        self.last_refusal: Refusal | None = None  # cleared by the next good answer
        self.denied_model: str | None = None  # the last that a cloud answered with 403
        self.watcher = CallWatcher()
        self._credentials = credentials
        self._login = login

    def login(self) -> Login:
        """The credential for the next request, read anew so that a renewal takes effect.

        A change that the sandbox would have to know of, such as from a key to a subscription or to another region,
        waits for the next execution.
        """
        latest = self.provider.find_login(self._credentials)
        if latest and latest.is_subscription == self.is_subscription and latest.variables == self._login.variables:
            self._login = latest
        return self._login

    def note_outcome(self, refusal: Refusal | None) -> None:
        """Record how a call went, before the sandbox hears of it."""
        self.last_refusal = refusal
        self.watcher.note_outcome(refusal)

    def environment(self) -> dict[str, str]:
        """The variables that lead an agent to this route."""
        return {**self._login.variables, self.provider.url_variable: self.local_url, self.variable: self.placeholder}


def route_to(provider_name: str, credentials: AgentCredentials, program: str = "") -> ModelRoute | None:
    """A route to the provider of that name, or to its stand-in. None with no credential that `program` may use."""
    routes = every_route(credentials, program)
    return next(
        (route for route in routes if provider_name in (route.provider.name, route.provider.stands_in_for)), None
    )


def every_route(credentials: AgentCredentials, program: str = "") -> list[ModelRoute]:
    """A route to each provider that has a credential which the program of that file name may use."""
    routes = []
    for provider in PROVIDERS.values():
        login = provider.find_login(credentials)
        if login and (login.only_for is None or login.only_for.program == program):
            routes.append(ModelRoute(provider, credentials, login))
    return routes
