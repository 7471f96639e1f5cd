"""Who may push to a project, and so whose words count."""

import re

import trio

from brevi.integrations.forges.feedback import Role
from brevi.integrations.gitlab.api import GitlabApi, project_path
from brevi.integrations.gitlab.shapes import DEVELOPER, Member, User

REMEMBER_SECONDS = 60
MAX_ACCOUNTS = 10_000

_BOT_NAME = re.compile(r"(?:project|group)_\d+_bot|service_account_")


class Members:
    """Tells what an account is to a project. A writer is a Developer or above; when GitLab will not say, nobody is."""

    def __init__(self, api: GitlabApi) -> None:
        self._api = api
        self._levels: dict[tuple[str, int], tuple[int, float]] = {}  # each with the time when it lapses
        self._bots: dict[int, bool] = {}
        self._viewer = (0, -1.0)  # the connected account's id, and when that lapses

    async def level(self, project: str, user: User) -> int:
        """Its access level, which may come from any group above the project. 0 if it is no member, or is blocked."""
        if not user.id:
            return 0
        known = self._levels.get((project, user.id))
        if known and known[1] > trio.current_time():
            return known[0]
        member = await self._api.find(Member, f"{project_path(project)}/members/all/{user.id}")
        level = member.access_level if member and member.state == member.membership_state == "active" else 0
        now = trio.current_time()
        self._levels = {key: entry for key, entry in self._levels.items() if entry[1] > now}
        self._levels[project, user.id] = (level, now + REMEMBER_SECONDS)
        return level

    async def may_push(self, project: str, user: User) -> bool:
        return await self.level(project, user) >= DEVELOPER

    async def is_writer(self, project: str, user: User) -> bool:
        return await self.may_push(project, user) and not await self._is_foreign_bot(user)

    async def role(self, project: str, user: User) -> Role:
        if await self._is_foreign_bot(user):
            return "bot"
        return "writer" if await self.may_push(project, user) else "stranger"

    async def is_viewer(self, user: User) -> bool:
        """Whether it is the connected account."""
        if self._viewer[1] <= trio.current_time():
            self._viewer = ((await self._api.viewer()).id, trio.current_time() + REMEMBER_SECONDS)
        return user.id == self._viewer[0]

    async def _is_foreign_bot(self, user: User) -> bool:
        """A project's or a group's token has a bot of its own. The connected one speaks for the operator."""
        if not user.id:
            return False
        is_bot = self._bots.get(user.id)
        if is_bot is None:  # it never changes, and this route has a tight limit
            found = await self._api.find(User, f"/users/{user.id}")
            is_bot = found.bot if found else bool(_BOT_NAME.match(user.username))
            if len(self._bots) < MAX_ACCOUNTS:
                self._bots[user.id] = is_bot
        return is_bot and not await self.is_viewer(user)
