"""Answers on review threads, and other comments that follow a round. Each appears once."""

import logging
from collections.abc import Sequence

from brevi.integrations.github.pull import locate_pull
from brevi.integrations.http import RefusedError
from brevi.protocol.pull_log import Post
from brevi.services.accounts import Accounts
from brevi.services.outbox import Outbox
from brevi.services.runs import Runs
from brevi.store.runs import RunRecord

log = logging.getLogger(__name__)

POSTS = "posts"


class PullPosts:
    def __init__(self, accounts: Accounts, outbox: Outbox, runs: Runs) -> None:
        self._accounts = accounts
        self._outbox = outbox
        self._runs = runs

    def add(self, record: RunRecord, posts: Sequence[Post]) -> None:
        """They are kept with the run, because its next round may begin before they are sent. The caller saves it."""
        if posts:
            record.brief.posts += tuple(posts)
            self._outbox.put(POSTS, record.run.id)

    async def send_forever(self) -> None:
        await self._outbox.send_forever(POSTS, self._accounts.github, self._send)

    async def _send(self, run_id: str) -> None:
        committed = await self._runs.committed_copy(run_id)
        for post in committed.brief.posts:
            await self._write(committed.run.pr_url or "", post)
            record = self._runs.get(run_id)
            record.brief.posts = tuple(other for other in record.brief.posts if other != post)
            self._runs.save(record)

    async def _write(self, url: str, post: Post) -> None:
        pulls = self._accounts.pulls()
        try:
            if post.reply_to is None:
                await pulls.comment_once(*locate_pull(url), post.key, post.text)
            else:
                await pulls.reply_once(*locate_pull(url), post.reply_to, post.key, post.text)
        except RefusedError as error:  # the thread was deleted, say, or the conversation locked
            log.warning("Could not comment on %s. %s", url, error)
