"""One-line facts about a repository. A list of them is always ordered by when each was last confirmed, newest first."""

import hashlib
import re
from collections.abc import Sequence

from brevi.protocol.management.memories import RepoMemory
from brevi.rules.remotes import is_owner_and_name

MAX_FACT_CHARS = 500


class Memory(RepoMemory):
    """A fact as it is stored."""

    run_id: str | None = None  # the last run that recorded it


def memory_key(remote: str) -> str:
    """The remote without any password in it. `owner/name` ignores case, which a URL or a path may not."""
    if is_owner_and_name(remote):
        return remote.lower().removesuffix(".git")
    return re.sub(r"(?<=://)[^/]*@", "", remote, count=1)


def remember(
    known: Sequence[Memory], learned: Sequence[str], *, run_id: str, ident: str, now: str, most: int
) -> list[Memory]:
    """The newest `most` facts once a run has reported these. One that was known is confirmed, not added again."""
    earlier = {_gist(memory.text): memory for memory in known}
    confirmed: dict[str, Memory] = {}
    for text in map(_one_line, learned):
        gist = _gist(text)
        if not gist or gist in confirmed:
            continue
        memory = earlier.pop(gist, None) or Memory(id=_id_of(gist), text=text, created_at=now, updated_at=now, hits=0)
        hits = memory.hits + (memory.run_id != run_id)  # a run's later attempts are no second opinion
        confirmed[gist] = memory.model_copy(update={"updated_at": now, "hits": hits, "ident": ident, "run_id": run_id})
    return [*confirmed.values(), *earlier.values()][:most]


def for_prompt(known: Sequence[Memory], max_chars: int) -> list[str]:
    """The texts of as many facts as fit in `max_chars`, newest first."""
    chosen = []
    for memory in known:
        if len(memory.text) <= max_chars:
            chosen.append(memory.text)
            max_chars -= len(memory.text) + 1
    return chosen


def _one_line(text: str) -> str:
    line = "".join(filter(str.isprintable, " ".join(text[: 10 * MAX_FACT_CHARS].split())))
    line = line.removeprefix("- ").removeprefix("* ")
    return line if len(line) <= MAX_FACT_CHARS else line[: MAX_FACT_CHARS - 1] + "…"


def _gist(text: str) -> str:
    """The form in which two spellings of one fact are equal."""
    return text.casefold().replace("`", "").rstrip(" .!")


def _id_of(gist: str) -> str:
    return hashlib.sha256(gist.encode()).hexdigest()[:12]
