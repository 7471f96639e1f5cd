"""Answers on review threads, and other comments that follow a round. Each appears once."""

import logging

from brevi.integrations.github.pull import locate_pull
from brevi.integrations.http import RefusedError
from brevi.protocol.pull_records import Post
from brevi.services.accounts.directory import Accounts
from brevi.services.outbox import Outbox
from brevi.services.pulls.records import PullChange, PullRecords
from brevi.services.runs.writer import Runs

log = logging.getLogger(__name__)

POSTS = "posts"


class PullPosts:
    """Sends the posts in pull requests' records. They wait there, since the next round may begin before they go."""

    def __init__(self, accounts: Accounts, outbox: Outbox, runs: Runs, records: PullRecords) -> None:
        self._accounts = accounts
        self._outbox = outbox
        self._runs = runs
        self._records = records

    def see_pull_change(self, change: PullChange) -> None:
        if len(change.after.posts) > len(change.before.posts if change.before else ()):
            self._outbox.put(POSTS, change.after.holder_id)

    async def send_forever(self) -> None:
        await self._outbox.send_forever(POSTS, self._accounts.forge, self._send)

    async def _send(self, run_id: str) -> None:
        due = self._records.find(self._runs.get(run_id).run.pr_url)
        if due is None:
            return
        await self._runs.committed(run_id)  # and with it the posts, which were staged before
        for post in due.posts:
            await self._write(due.url, post)
            if pull := self._records.find(self._runs.get(run_id).run.pr_url):
                self._records.save(pull.replace(posts=tuple(other for other in pull.posts if other != post)))

    async def _write(self, url: str, post: Post) -> None:
        pulls = self._accounts.pulls()
        try:
            if post.reply_to is None:
                await pulls.comment_once(*locate_pull(url), post.key, post.text)
            else:
                await pulls.reply_once(*locate_pull(url), post.reply_to, post.key, post.text)
        except RefusedError as error:  # the thread was deleted, say, or the conversation locked
            log.warning("Could not comment on %s. %s", url, error)
