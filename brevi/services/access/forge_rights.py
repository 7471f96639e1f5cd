"""Whose account a write to a forge goes out through. brevi's own is never a way round the forge's permissions."""

from collections.abc import Iterator
from contextlib import contextmanager

from brevi.integrations.forges.interface import Forge
from brevi.integrations.http import CredentialError, TokenSource
from brevi.protocol.actors import Actor
from brevi.protocol.errors import ForbiddenError
from brevi.protocol.management.pulls import MissingLink
from brevi.rules.pulls.relay import relayed
from brevi.services.access.callers import Caller
from brevi.services.access.permissions import Permissions
from brevi.services.accounts.forges import ForgeSite, PullAddress
from brevi.services.people.forge_tokens import ForgeTokens
from brevi.services.pulls.records import PullRecords


class ForgeRights:
    """Gives each caller the forge as their own account sees it. The operator's is in the settings."""

    def __init__(self, tokens: ForgeTokens, permissions: Permissions, records: PullRecords) -> None:
        self._tokens = tokens
        self._permissions = permissions
        self._records = records

    def missing_link(self, caller: Caller, site: ForgeSite) -> MissingLink | None:
        """What keeps the caller from acting on this forge, if anything does."""
        return None if caller.is_operator or self._own_tokens(caller, site) else _missing_link(caller, site)

    @contextmanager
    def acting(self, caller: Caller, site: ForgeSite) -> Iterator[Forge]:
        """The forge under the caller's own account. Raises ForbiddenError if they have none."""
        self.require_link(caller, site)
        with self.acting_for(caller.actor, site) as forge:
            yield forge

    def require_link(self, caller: Caller, site: ForgeSite) -> None:
        """Raise ForbiddenError unless the caller can act on this forge."""
        if missing := self.missing_link(caller, site):
            raise ForbiddenError(missing.advice)

    @contextmanager
    def acting_for(self, asker: Actor, site: ForgeSite) -> Iterator[Forge]:
        """The same for work that outlives its request, whose caller has passed `require_link`."""
        if asker.kind == "operator":
            with site.as_operator() as forge:
                yield forge
            return
        provider = site.connector.identity_provider()
        tokens = self._tokens.source(asker.id, provider) if provider and asker.id else None
        if not (provider and tokens and asker.id):
            raise ForbiddenError(f"The {site.connector.title} account of {asker.name} is no longer linked.")
        try:
            yield provider.forge(tokens)
        except CredentialError:
            self._tokens.forget(asker.id, provider)
            advice = "link your account again on your account's page"
            raise ForbiddenError(f"{provider.title} no longer takes your sign-in; {advice}.") from None

    @contextmanager
    def speaking(self, caller: Caller, address: PullAddress, text: str) -> Iterator[tuple[Forge, str]]:
        """The forge that a comment goes out through, and its body. brevi's account speaks for whoever has none."""
        site = address.site
        if caller.person is None or self.missing_link(caller, site) is None:
            with self.acting(caller, site) as forge:
                yield forge, text
            return
        # Autopilot takes what brevi's account says for a writer's feedback, which is a say in the run.
        record = self._records.find(site.connector.pull_url(address.remote, address.number))
        for state in self._records.runs_of(record) if record else ():
            self._permissions.check_control(caller, state)
        with site.in_use() as forge:
            yield forge, relayed(caller.person.name, text)

    def _own_tokens(self, caller: Caller, site: ForgeSite) -> TokenSource | None:
        """Only a browser's session has them: an admin can make a brevi token in anyone's name."""
        provider = site.connector.identity_provider()
        if provider and caller.person and caller.session_id:
            return self._tokens.source(caller.person.id, provider)
        return None


def _missing_link(caller: Caller, site: ForgeSite) -> MissingLink:
    connector = site.connector
    need = f"Merging, reviewing and closing go through your own {connector.title} account"
    if connector.identity_provider() is None:
        fix = f"ask an admin to set {connector.section}.signInClientId and its secret, so that you can link it"
        return MissingLink(advice=f"{need}; {fix}.")
    if caller.session_id is None:
        return MissingLink(advice=f"{need}, which no token may use; do it in the dashboard.")
    return MissingLink(advice=f"{need}; link it on your account's page.", way=connector.name)
