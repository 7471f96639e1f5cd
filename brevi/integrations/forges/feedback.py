"""What a follow-up is asked to address, and whose words may be part of it.

A forge reads all that was said on a pull request, and passes it to `select_feedback`. That keeps the words of people
with write access, and the findings of a bot that one of them endorses or that the operator has listed.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Literal, Self

from brevi.integrations.forges.text import fenced
from brevi.protocol.work.pull_records import Question
from brevi.rules.pulls import remarks as rules

Role = Literal["writer", "bot", "stranger"]  # an account that the forge calls a bot is never a writer


@dataclass(frozen=True)
class Remark:
    """A comment, a review, or one comment of a review thread."""

    id: str  # unique among a pull request's comments, reviews and the comments of its threads
    author: str  # spelled so that no other account can have the name, as in `critic[bot]`
    body: str  # as others saw it; see `forge_text.visible`
    verdict: str | None = None  # of a review, such as "changes requested"
    is_own: bool = False  # it has brevi's marker
    role: Role = field(kw_only=True)
    created_at: str = field(kw_only=True)  # any text by which a pull request's remarks sort, oldest first
    is_request: bool = field(default=False, kw_only=True)  # reason enough for a round; `select_feedback` sets it


@dataclass(frozen=True)
class OpenThread:
    """A review thread that nobody has resolved."""

    id: str
    first_comment_id: int
    path: str
    line: int | None
    outdated: bool
    diff_hunk: str
    remarks: list[Remark]  # with brevi's earlier answers, which a later remark may refer to

    @property
    def asked(self) -> list[Remark]:
        """What others than brevi said on it."""
        return [remark for remark in self.remarks if not remark.is_own]


@dataclass(frozen=True)
class Feedback:
    """All that counts of what was said on one pull request, and that a round has yet to address."""

    threads: Sequence[OpenThread] = ()
    reviews: Sequence[Remark] = ()
    comments: Sequence[Remark] = ()
    answered: frozenset[str] = frozenset()  # the ids of the remarks that an earlier round has dealt with
    replies: Sequence[Remark] = ()  # by writers since brevi's last comment, which they answer if that is a question

    @property
    def remarks(self) -> list[Remark]:
        return [*(remark for thread in self.threads for remark in thread.asked), *self.reviews, *self.comments]

    @property
    def requests(self) -> list[str]:
        """The ids of the remarks that are reason enough for a round."""
        return [remark.id for remark in self.remarks if remark.is_request]

    @property
    def questions(self) -> list[Question]:
        """The threads, each of which is owed an answer."""
        return [
            Question(thread_id=thread.id, first_comment_id=thread.first_comment_id, last_remark_id=thread.asked[-1].id)
            for thread in self.threads
        ]

    def unanswered(self) -> Self:
        """This feedback without the threads that only wait for their reviewer."""
        return replace(self, threads=[thread for thread in self.threads if thread.asked[-1].id not in self.answered])

    def to_markdown(self) -> str:
        """The feedback as the agent reads it. Empty when there is nothing to address."""
        sections = {
            "Unresolved review threads": [_thread_markdown(*numbered) for numbered in enumerate(self.threads, 1)],
            "Reviews": [_remark_markdown(review) for review in self.reviews],
            "Comments": [_remark_markdown(comment) for comment in self.comments],
        }
        return "\n\n".join("\n\n".join([f"## {heading}", *parts]) for heading, parts in sections.items() if parts)


def select_feedback(
    threads: Sequence[OpenThread],
    reviews: Sequence[Remark],
    comments: Sequence[Remark],
    *,
    answered: Collection[str],
    bots: Collection[str],
) -> Feedback:
    """The feedback among all that anyone has said. Each list is oldest first, and leaves out only what is hidden."""
    conversation = sorted([*reviews, *comments], key=lambda remark: remark.created_at)
    on_threads = [remark for thread in threads for remark in thread.remarks]
    hearing = _Hearing([*conversation, *on_threads], bots)
    hearing.hear_conversation(conversation, [thread.remarks[0] for thread in threads if thread.remarks])
    for thread in threads:
        hearing.hear_thread(thread.remarks)

    def new(remarks: Sequence[Remark]) -> list[Remark]:
        return [remark for remark in hearing.heard_of(remarks) if not (remark.is_own or remark.id in answered)]

    threads = [replace(thread, remarks=hearing.heard_of(thread.remarks)) for thread in threads]
    asking = [thread for thread in threads if thread.asked]
    return Feedback(asking, new(reviews), new(comments), frozenset(answered), new(hearing.replies_among(comments)))


class _Hearing:
    """Works out which of a pull request's remarks reach the agent, and which of those are requests."""

    def __init__(self, remarks: Sequence[Remark], listed: Collection[str]) -> None:
        self._listed = {name.lower() for name in listed}
        self._bots = {remark.author for remark in remarks if self._is_bots(remark)}
        self._heard = {remark.id for remark in remarks if self._is_writers(remark)}
        self._requests: set[str] = set()

    def heard_of(self, remarks: Sequence[Remark]) -> list[Remark]:
        heard = [remark for remark in remarks if remark.body and remark.id in self._heard]
        return [replace(remark, is_request=remark.id in self._requests) for remark in heard]

    def replies_among(self, comments: Sequence[Remark]) -> list[Remark]:
        """Those that follow brevi's last comment, and could answer it. A stranger's copy of the marker is none."""
        own = [place for place, comment in enumerate(comments) if comment.is_own and comment.role != "stranger"]
        later = comments[own[-1] + 1 :] if own else []
        return [each for each in later if self._is_writers(each) and rules.may_answer(each.body, self._bots)]

    def hear_conversation(self, remarks: Sequence[Remark], thread_openers: Sequence[Remark]) -> None:
        """Go through comments and reviews. An endorsement covers the bot that it names, or else the last to speak."""
        last: Remark | None = None
        for place, remark in enumerate(remarks):
            if remark.is_own or not remark.body:
                continue
            if self._is_listed(remark) and rules.reports_a_finding(remark.body, remark.verdict):
                self._heard.add(remark.id)
                self._requests.add(remark.id)
            elif self._is_writers(remark) and rules.asks_for_work(remark.body, remark.verdict, self._bots):
                self._requests.add(remark.id)
                earlier = [*remarks[:place], *(each for each in thread_openers if each.created_at <= remark.created_at)]
                self._heard.update(each.id for each in self._endorsed_by(remark, earlier, last))
            last = remark

    def hear_thread(self, remarks: Sequence[Remark]) -> None:
        """Go through a thread. A listed bot is heard unasked only if it opens it, or it would debate with brevi."""
        if not remarks:
            return
        is_bots_thread = self._is_bots(remarks[0])
        if self._is_listed(remarks[0]):
            self._heard.add(remarks[0].id)
            self._requests.add(remarks[0].id)
        for place, remark in enumerate(remarks):
            if remark.is_own or not (remark.body and self._is_writers(remark)):
                continue
            earlier = remarks[:place]
            is_answered = any(each.is_own for each in earlier)
            if is_bots_thread and not is_answered:
                is_request = rules.endorses(remark.body, self._bots)
                if rules.dismisses(remark.body):
                    self._requests.discard(remarks[0].id)  # a person's verdict outweighs the listing
            else:
                is_consent = (
                    is_answered and earlier[-1].is_own and "?" in earlier[-1].body and rules.agrees(remark.body)
                )
                is_request = is_consent or rules.asks_for_work(remark.body, bots=self._bots)
            if is_request:
                self._requests.add(remark.id)
                self._heard.update(each.id for each in self._unprompted(earlier) if self._is_bots(each))

    def _endorsed_by(self, request: Remark, earlier: Sequence[Remark], last: Remark | None) -> list[Remark]:
        """The bots' remarks that a request in the conversation endorses."""
        if rules.dismisses(request.body):
            return []
        bots = {bot for bot in self._bots if rules.names(request.body, bot)}
        if not bots and rules.points_at_a_finding(request.body):
            since = last.created_at if last else ""
            bots = {each.author for each in earlier if self._is_bots(each) and each.created_at >= since}
        return [each for each in earlier if each.author in bots and self._is_bots(each)]

    def _unprompted(self, remarks: Sequence[Remark]) -> list[Remark]:
        """A thread up to the first stranger, who could have told a bot what to say."""
        return [*takewhile(lambda each: self._is_writers(each) or self._is_bots(each), remarks)]

    def _is_listed(self, remark: Remark) -> bool:
        return remark.author.lower() in self._listed and not remark.is_own

    def _is_bots(self, remark: Remark) -> bool:
        return not remark.is_own and (remark.role == "bot" or self._is_listed(remark))

    def _is_writers(self, remark: Remark) -> bool:
        return remark.role == "writer" and not self._is_listed(remark)


def _thread_markdown(number: int, thread: OpenThread) -> str:
    place = thread.path + (f":{thread.line}" if thread.line else "")
    heading = f"### Thread {number}: {place}" + (" (the code has changed since)" if thread.outdated else "")
    hunk = [fenced(thread.diff_hunk, "diff")] if thread.diff_hunk else []
    return "\n\n".join([heading, *hunk, *map(_remark_markdown, thread.remarks)])


def _remark_markdown(remark: Remark) -> str:
    verdict = f" ({remark.verdict})" if remark.verdict else ""
    quoted = "\n".join(f"> {line}".rstrip() for line in remark.body.splitlines())
    return f"{'An earlier round' if remark.is_own else remark.author}{verdict}:\n{quoted}"
