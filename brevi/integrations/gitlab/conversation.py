"""A merge request's discussions, sorted into the threads, reviews and comments that the seam knows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from brevi.integrations.forges.feedback import Feedback, OpenThread, Remark, select_feedback
from brevi.integrations.forges.text import is_own, visible
from brevi.integrations.gitlab.members import Members
from brevi.integrations.gitlab.notes import is_said
from brevi.integrations.gitlab.shapes import Discussion, Note

# What GitLab writes in the history for each verdict.
VERDICTS = {"approved this merge request": "APPROVED", "requested changes": "CHANGES_REQUESTED"}
WITHDRAWAL = "unapproved this merge request"
SUMMARY_LEAD = timedelta(seconds=10)  # a review's summary is posted as a comment, just before its verdict
NO_FILE = "(overview)"


@dataclass(frozen=True)
class Thread:
    """A discussion that can be replied to and resolved. It need not be on a line, or on a file."""

    id: str
    notes: list[Note]

    @property
    def is_resolved(self) -> bool:
        return all(note.resolved for note in self.notes)

    @property
    def path(self) -> str:
        position = self.notes[0].position
        return (position.new_path or position.old_path) if position else NO_FILE

    @property
    def line(self) -> int | None:
        position = self.notes[0].position
        return position.new_line if position else None

    def is_outdated(self, head_sha: str) -> bool:
        position = self.notes[0].position
        return position is not None and position.head_sha != head_sha


@dataclass
class Review:
    """A verdict, and the comment that came with it."""

    state: str
    verdict: Note
    summary: Note | None


@dataclass
class Conversation:
    """All that was said in the open on one merge request, oldest first."""

    threads: list[Thread] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    comments: list[Note] = field(default_factory=list)


def sort_out(discussions: Sequence[Discussion]) -> Conversation:
    conversation = Conversation()
    single: list[Note] = []
    for discussion in discussions:
        if discussion.individual_note:
            single += discussion.notes
        elif said := [*filter(is_said, discussion.notes)]:
            conversation.threads.append(Thread(discussion.id, said))
    for note in sorted(single, key=lambda note: note.id):
        if is_said(note):
            conversation.comments.append(note)
        elif note.system and note.body in VERDICTS:
            conversation.reviews.append(Review(VERDICTS[note.body], note, _take_summary(conversation.comments, note)))
        elif note.system and note.body == WITHDRAWAL:
            for review in conversation.reviews:
                if review.state == "APPROVED" and review.verdict.author == note.author:
                    review.state = "DISMISSED"
    return conversation


def _take_summary(comments: list[Note], verdict: Note) -> Note | None:
    """Remove and return the comment that belongs to this verdict, if there is one."""
    for comment in reversed(comments):
        if datetime.fromisoformat(verdict.created_at) - datetime.fromisoformat(comment.created_at) > SUMMARY_LEAD:
            break
        if comment.author.id == verdict.author.id and not is_own(comment.body):
            comments.remove(comment)
            return comment
    return None


async def feedback_in(
    conversation: Conversation,
    members: Members,
    project: str,
    head_sha: str,
    answered: Collection[str],
    bots: Collection[str],
) -> Feedback:
    async def remark(note: Note, state: str = "") -> Remark:
        role = await members.role(project, note.author)
        author = note.author.username + ("[bot]" if role == "bot" else "")
        verdict = state.lower().replace("_", " ") if state in VERDICTS.values() else None
        text = visible(note.body)
        return Remark(
            f"note-{note.id}", author, text, verdict, is_own(note.body), role=role, created_at=note.created_at
        )

    threads = [
        OpenThread(
            id=thread.id,
            first_comment_id=thread.notes[0].id,
            path=thread.path,
            line=thread.line,
            outdated=thread.is_outdated(head_sha),
            diff_hunk="",  # GitLab's REST API has none
            remarks=[await remark(note) for note in thread.notes],
        )
        for thread in conversation.threads
        if not thread.is_resolved
    ]
    reviews = [await remark(review.summary, review.state) for review in conversation.reviews if review.summary]
    comments = [await remark(note) for note in conversation.comments if not note.resolved]
    return select_feedback(threads, reviews, comments, answered=answered, bots=bots)
