"""Answers on review threads, and other comments that follow a round. Each appears once."""

import logging
from functools import partial

from brevi.integrations.http import RefusedError, TryLaterError
from brevi.protocol.work.pull_records import Post
from brevi.services.accounts.forges import Forges, ForgeSite, PullAddress
from brevi.services.outbox import Outbox
from brevi.services.pulls.records import PullChange, PullRecords
from brevi.services.runs.writer import Runs

log = logging.getLogger(__name__)


class PullPosts:
    """Sends the posts in pull requests' records. They wait there, since the next round may begin before they go."""

    def __init__(self, forges: Forges, outbox: Outbox, runs: Runs, records: PullRecords) -> None:
        self._forges = forges
        self._outbox = outbox
        self._runs = runs
        self._records = records

    def see_pull_change(self, change: PullChange) -> None:
        if len(change.after.posts) > len(change.before.posts if change.before else ()):
            self._route(change.after.url, change.after.holder_id)

    async def send_forever(self, site: ForgeSite) -> None:
        """Send one forge's posts."""
        await self._outbox.send_forever(_line_of(site), site.account, partial(self._send, site))

    def _route(self, url: str, run_id: str) -> None:
        if address := self._forges.pull_at(url):
            self._outbox.put(_line_of(address.site), run_id)

    async def _send(self, site: ForgeSite, run_id: str) -> None:
        """Send the posts of the run's pull request, and take each out of the record once it has gone."""
        due = self._records.find(self._runs.get(run_id).run.pr_url)
        if due is None:
            return
        address = self._forges.pull_at(due.url)
        if address is None or address.site is not site:  # the run has moved to another forge since it joined this line
            self._route(due.url, run_id)
            return
        await self._runs.committed(run_id)  # and with it the posts, which were staged before
        delay: TryLaterError | None = None
        for post in due.posts:
            if delay and post.reply_to is not None:
                continue  # replies keep their order
            try:
                await _write(address, post)
            except TryLaterError as error:
                if error.rate_limited or post.reply_to is None:
                    raise
                delay = error  # what holds up a reply, such as a pending review, need not hold up the comments
                continue
            except RefusedError as error:  # the thread was deleted, say, or the conversation locked
                log.warning("Could not comment on %s. %s", due.url, error)
            if pull := self._records.find(self._runs.get(run_id).run.pr_url):
                self._records.save(pull.replace(posts=tuple(other for other in pull.posts if other != post)))
        if delay:
            raise delay


def _line_of(site: ForgeSite) -> str:
    """The kind of that forge's errands in the outbox."""
    return f"{site.name}-posts"


async def _write(address: PullAddress, post: Post) -> None:
    forge = address.site.forge
    if post.reply_to is None:
        await forge.comment_once(address.remote, address.number, post.key, post.text)
    else:
        await forge.reply_once(address.remote, address.number, post.reply_to, post.key, post.text)
