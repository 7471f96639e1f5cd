"""Whether a reviewer's request for changes stands on a merge request."""

import re
from collections.abc import Hashable, Sequence

from brevi.integrations.gitlab.api import project_path
from brevi.integrations.gitlab.conversation import VERDICTS
from brevi.integrations.gitlab.members import Members
from brevi.integrations.gitlab.notes import Notes
from brevi.integrations.gitlab.queries import Polled
from brevi.integrations.gitlab.shapes import Note
from brevi.protocol.work.runs import Objection
from brevi.rules.pulls.troubles import objection_among

MAX_REMEMBERED = 2000
_PUSH = re.compile(r"added \d+ commits?\b")  # how the history's line about a push starts


class Objections:
    """A poll says who asks for changes, but not of which commit. The history does, and is read once for each change."""

    def __init__(self, notes: Notes, members: Members) -> None:
        self._notes = notes
        self._members = members
        self._known: dict[tuple[str, int], tuple[Hashable, Objection | None]] = {}  # each with what it was read at

    async def of(self, project: str, request: Polled, activity: Hashable) -> Objection | None:
        """`activity` changes whenever the history may have."""
        objectors = request.objectors
        if not objectors or request.state != "opened":
            return None
        key = (project, request.iid)
        version = (objectors, request.diff_head_sha, activity)
        known = self._known.get(key)
        if known and known[0] == version:
            return known[1]
        discussions = await self._notes.discussions(f"{project_path(project)}/merge_requests/{request.iid}")
        history = [note for discussion in discussions for note in discussion.notes if note.system]
        objection = await self._in_history(project, history, objectors)
        if len(self._known) >= MAX_REMEMBERED:
            self._known.clear()
        self._known[key] = (version, objection)
        return objection

    async def _in_history(self, project: str, history: Sequence[Note], objectors: frozenset[str]) -> Objection | None:
        last_push = max((note.id for note in history if _PUSH.match(note.body)), default=0)
        requests = [note for note in history if VERDICTS.get(note.body) == "CHANGES_REQUESTED"]
        standing = [note for note in requests if note.author.username in objectors]
        of_writers = [note for note in standing if await self._members.may_push(project, note.author)]
        return objection_among(note.id > last_push for note in of_writers)
