"""Where GitHub's `Forge` differs for an App."""

from brevi.integrations.github.api import GithubApi, NotInstalledError
from brevi.integrations.github.app import GithubApp
from brevi.integrations.github.forge import GithubForge
from brevi.integrations.github.rights import read_app_rights
from brevi.integrations.http import RefusedError
from brevi.protocol.errors import InvalidError
from brevi.protocol.management.pulls import ReviewEvent, Verdicts
from brevi.rules.pulls.push_rules import Rights

NO_VERDICTS = "A verdict must be a person's; run `brevi connect github` to add your own token."


class AppForge(GithubForge):
    """GitHub's pull requests, as an App sees them."""

    def __init__(self, api: GithubApi, app: GithubApp) -> None:
        super().__init__(api)
        self._app = app

    async def rights(self, remote: str | None) -> Rights:
        if remote is None:
            await self._app.login()  # which checks its key. Each installation has permissions of its own
            return Rights()
        try:
            installation = await self._app.installation_on(remote, afresh=True)
            return await read_app_rights(self._api.on(remote), remote, installation)
        except (NotInstalledError, RefusedError) as error:
            return Rights(denial=str(error))

    async def verdicts(self, remote: str, number: int, author: str) -> Verdicts:
        return Verdicts(may_approve=False, may_request_changes=False, advice=NO_VERDICTS)

    async def review(self, remote: str, number: int, event: ReviewEvent, body: str = "") -> None:
        if event != "COMMENT":
            raise InvalidError(NO_VERDICTS)
        await super().review(remote, number, event, body)
