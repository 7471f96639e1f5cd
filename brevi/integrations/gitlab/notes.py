"""Reading and writing the notes of an issue or a merge request. Each is named by its route in the API."""

from collections.abc import Sequence

from brevi.integrations.forges.text import fit_body, marker
from brevi.integrations.gitlab.api import GitlabApi
from brevi.integrations.gitlab.members import Members
from brevi.integrations.gitlab.shapes import Discussion, Note
from brevi.integrations.http import RefusedError
from brevi.rules.pulls.defuse import defuse_quick_actions


def postable(text: str) -> str:
    """A body or a description as GitLab will store it.

    GitLab obeys a line such as `/merge` with the token's rights, whoever wrote the text. Cutting comes first, since it
    could leave such a line.
    """
    return defuse_quick_actions(fit_body(text)).rstrip()


def is_said(note: Note) -> bool:
    """Whether brevi may pass a note on. An internal one could surface in a commit or in a public reply."""
    return not (note.system or note.internal)


class Notes:
    """The notes on one server."""

    def __init__(self, api: GitlabApi, members: Members) -> None:
        self._api = api
        self._members = members

    async def read(self, route: str) -> list[Note]:
        """All of them, oldest first."""
        return await self._api.get_all(list[Note], f"{route}/notes", {"order_by": "created_at", "sort": "asc"})

    async def discussions(self, route: str) -> list[Discussion]:
        return await self._api.get_all(list[Discussion], f"{route}/discussions")

    async def add(self, route: str, text: str) -> int:
        return (await self._api.write(Note, "POST", f"{route}/notes", body=postable(text))).id

    async def set(self, project: str, route: str, key: str, text: str) -> int:
        """Create or edit the one note marked with `key`. GitLab takes no client id, so this looks first."""
        text = marker(key) + text
        async with self._api.look_then_write:
            for existing in reversed(await self._marked(project, await self.read(route), key)):
                if existing.body == postable(text):
                    return existing.id
                try:
                    await self._api.write(object, "PUT", f"{route}/notes/{existing.id}", body=postable(text))
                    return existing.id
                except RefusedError as error:
                    if error.vendor_status != 403:  # it is an earlier account's, which only a Maintainer may edit
                        raise
            return await self.add(route, text)

    async def reply(self, project: str, route: str, note_id: int, text: str, *, key: str | None = None) -> None:
        """Reply in the discussion that has this note. With a `key`, only if no reply is marked with that yet."""
        async with self._api.look_then_write:
            discussions = await self.discussions(route)
            found = next((each for each in discussions if note_id in [note.id for note in each.notes]), None)
            if found is None:
                raise RefusedError(self._api.title, 404, "the thread is gone")
            if key and await self._marked(project, found.notes, key):
                return
            body = postable(marker(key) + text if key else text)
            await self._api.write(object, "POST", f"{route}/discussions/{found.id}/notes", body=body)

    async def _marked(self, project: str, notes: Sequence[Note], key: str) -> list[Note]:
        """The notes that brevi wrote under this key. Anyone can copy a marker, so a stranger's does not count."""
        return [
            note
            for note in notes
            if note.body.startswith(marker(key).rstrip())
            and (await self._members.is_viewer(note.author) or await self._members.may_push(project, note.author))
        ]
