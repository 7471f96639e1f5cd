"""Answering a round's question with what a writer replies on its pull request."""

from collections.abc import Hashable, Iterable

from brevi.integrations.forges.interface import PolledPull
from brevi.protocol.actors import Actor
from brevi.protocol.errors import BreviError
from brevi.protocol.work.pull_records import PullRecord
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.state import RunState
from brevi.rules.pulls.records import with_answered
from brevi.services.accounts.forges import PullAddress
from brevi.services.pulls.records import PullRecords
from brevi.services.runs.history import History
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings


class QuestionReplies:
    """Reads a pull request's comments while its run waits with a question, whether or not autopilot is on."""

    def __init__(self, settings: Settings, runs: Runs, history: History, records: PullRecords) -> None:
        self._settings = settings
        self._runs = runs
        self._history = history
        self._records = records
        self._read_at: dict[str, Hashable] = {}  # by URL: the activity at which its comments were last read

    def forget(self, urls: Iterable[str]) -> None:
        for url in urls:
            self._read_at.pop(url, None)

    async def look(self, address: PullAddress, record: PullRecord, polled: PolledPull) -> None:
        """Steer the run with the replies to its question, if there are any."""
        asker = self._asker(record)
        if asker is None or polled.activity in (None, self._read_at.get(record.url)):
            return
        site, remote, number = address
        with site.in_use() as forge:
            pull = await forge.get(remote, number)
            bots = self._settings.config.autopilot.bots
            feedback = await forge.feedback(pull, answered=record.answered_remarks, bots=bots)
        now = self._records.find(record.url)
        still_asker = self._asker(now) if now else None
        if now is None or still_asker is None or still_asker.run.attempts != asker.run.attempts:
            return  # someone has answered it elsewhere
        self._read_at[record.url] = polled.activity
        replies = [reply for reply in feedback.replies if reply.id not in now.taken_remarks]
        if not replies:
            return
        by = Actor(kind="forge", name=replies[0].author)
        text = "\n\n".join(f"{reply.author} commented on the pull request:\n\n{reply.body}" for reply in replies)
        self._records.save(with_answered(now, [reply.id for reply in replies]), by)
        try:
            self._runs.apply(asker.id, events.Steer(text), by)
        except BreviError as error:
            self._history.note(asker.id, f"A reply by {by.name} was not passed on. {error}")

    def _asker(self, record: PullRecord) -> RunState | None:
        """The run that waits with a question, once that has been posted on this pull request."""
        state = self._runs.unfinished.get(record.holder_id)
        if not (state and state.stage == "asking" and state.run.question and state.notes.follow_up):
            return None
        is_posted = all(post.reply_to for post in record.posts)
        return state if is_posted else None
