"""A person's writes to a pull request. When the forge's answer is lost, the outcome is looked up before it is told."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal, TypeVar

from brevi.integrations.forges.interface import Forge, Pull
from brevi.integrations.http import ServiceError, TryLaterError
from brevi.protocol.management.pulls import MergeMethod, PullDetailResponse, PullMergeResponse, ReviewEvent

T = TypeVar("T")
StateChange = Literal["close", "reopen", "ready"]

_STATES_AFTER = {"close": ("closed",), "reopen": ("open", "draft"), "ready": ("open",)}
_VERDICTS = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


class PullWriter:
    """Writes to one pull request, through the account that `forge` has."""

    def __init__(self, forge: Forge, remote: str, number: int) -> None:
        self._forge = forge
        self._remote = remote
        self._number = number

    async def merge(self, method: MergeMethod, sha: str | None) -> PullMergeResponse:
        async def find() -> PullMergeResponse | None:
            return PullMergeResponse(message="Merged") if (await self._read()).state == "merged" else None

        return await _or_found(self._forge.merge(self._remote, self._number, method, sha), find)

    async def change_state(self, change: StateChange) -> Pull:
        async def find() -> Pull | None:
            pull = await self._read()
            return pull if pull.state in _STATES_AFTER[change] else None

        write = {"close": self._forge.close, "reopen": self._forge.reopen, "ready": self._forge.mark_ready}[change]
        return await _or_found(write(self._remote, self._number), find)

    async def comment(self, body: str) -> None:
        await self._say(self._forge.comment(self._remote, self._number, body), lambda page: _ends_with(page, body))

    async def review(self, event: ReviewEvent, body: str) -> None:
        def is_there(page: PullDetailResponse) -> bool:
            newest = [(each.state, each.body.strip()) for each in page.reviews[-1:]]
            is_review = newest == [(_VERDICTS[event], body.strip())]
            return is_review or (event == "COMMENT" and _ends_with(page, body))  # some forges make it a comment

        await self._say(self._forge.review(self._remote, self._number, event, body), is_there)

    async def reply(self, comment_id: int, body: str) -> None:
        def is_there(page: PullDetailResponse) -> bool:
            threads = [each.comments for each in page.threads if comment_id in [said.id for said in each.comments]]
            return any(comments[-1].body.strip() == body.strip() for comments in threads)

        await self._say(self._forge.reply(self._remote, self._number, comment_id, body), is_there)

    async def _say(self, write: Awaitable[None], is_there: Callable[[PullDetailResponse], bool]) -> None:
        """Post words. They count as posted if the conversation now ends with them."""

        async def find() -> bool | None:
            return is_there(await self._forge.detail("", self._remote, self._number)) or None

        await _or_found(write, find)

    async def _read(self) -> Pull:
        return await self._forge.get(self._remote, self._number)


async def _or_found(write: Awaitable[T], find: Callable[[], Awaitable[T | None]]) -> T:
    """The write's answer. If that is lost, what `find` makes of the forge, where None means that nothing happened."""
    try:
        return await write
    except TryLaterError as error:
        if not error.rate_limited:
            with suppress(ServiceError):
                if found := await find():
                    return found
        raise


def _ends_with(page: PullDetailResponse, body: str) -> bool:
    return bool(page.comments) and page.comments[-1].body.strip() == body.strip()
