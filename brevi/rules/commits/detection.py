"""Working out a repository's conventions: the settings win over its linters, and those over its history."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from brevi.protocol.settings.commits import CommitsConfig
from brevi.rules.commits.conventions import AREA_LEAD, CONVENTIONAL_LEAD, SIMPLE_LEADS, USUAL_TYPES, Case, Conventions
from brevi.rules.commits.linters import with_linter_rules

COMMITS_READ = 100
COMMITS_JUDGED = 30  # the newest of those that people wrote, since habits change
LEAST_COMMITS = 5
HABIT = 0.6  # the share of commits that makes a habit

_BOT = re.compile(r"\bbot\b|dependabot|renovate|github-actions", re.IGNORECASE)
# Release tools and git itself write these.
_GENERATED = re.compile(r"""((bump|release|version|to|:bookmark:) )*v?\d+\.\d+\S*$|Revert "|Merge """, re.IGNORECASE)
_TICKET_LEAD = re.compile(r"(\[?)[A-Z][A-Z0-9]+-\d+(\]?:? (?:- )?)")


@dataclass(frozen=True)
class PastCommit:
    """One commit of the base's history."""

    author: str
    subject: str
    is_signed_off: bool


def detect_conventions(
    settings: CommitsConfig, history: Sequence[PastCommit], files: Mapping[str, bytes], *, has_ticket_key: bool
) -> Conventions:
    """`history` is newest first. `has_ticket_key` says that the run's ticket is a tracker's, and so worth naming."""
    by_people = [past for past in history if not (_BOT.search(past.author) or _GENERATED.match(past.subject))]
    judged = by_people[:COMMITS_JUDGED]
    habits = _habits(judged, has_ticket_key=has_ticket_key) if len(judged) >= LEAST_COMMITS else Conventions()
    found = with_linter_rules(habits, files)
    if settings.sign_off != "auto":
        found = replace(found, sign_off=settings.sign_off == "always")
    if settings.subject == "auto" or settings.subject == found.lead:
        return found
    unstyled = Conventions(sign_off=found.sign_off)
    if settings.subject == "conventional":
        return replace(unstyled, lead="conventional", case="small")
    return unstyled if settings.subject == "plain" else replace(unstyled, template=settings.subject)


def _habits(history: Sequence[PastCommit], *, has_ticket_key: bool) -> Conventions:
    """What most of these commits have in common."""
    least = HABIT * len(history)
    subjects = [past.subject for past in history]
    found = Conventions(sign_off=sum(past.is_signed_off for past in history) >= least)

    tickets = _leads(_TICKET_LEAD, subjects)
    if len(tickets) >= least:
        template = _commonest(f"{lead[1]}{{ticket}}{lead[2]}{{subject}}" for lead in tickets)
        return replace(found, template=template) if has_ticket_key else found

    typed = _leads(CONVENTIONAL_LEAD, subjects)
    usual = [lead for lead in typed if lead["type"] in USUAL_TYPES]
    if len(usual) >= least:
        counts = Counter(lead["type"] for lead in typed if lead["type"].islower() and lead not in usual)
        types = (*USUAL_TYPES, *(name for name, count in counts.items() if count > 1))
        scopes = tuple(name for name, _ in Counter(lead["scope"] for lead in usual if lead["scope"]).most_common())
        return replace(found, lead="conventional", types=types, past_scopes=scopes, case=_case(map(_rest, usual)))

    for kind, pattern in SIMPLE_LEADS.items():
        leads = _leads(pattern, subjects)
        if len(leads) >= least:
            usual_lead = "all: " if kind == "area" else _commonest(lead[0] for lead in leads)
            return replace(found, lead=kind, usual_lead=usual_lead, case=_case(map(_rest, leads)))
    has_no_leads = not (typed or _leads(AREA_LEAD, subjects))
    return replace(found, lead="none", case=_case(subjects)) if has_no_leads else found


def _leads(pattern: re.Pattern[str], subjects: Iterable[str]) -> list[re.Match[str]]:
    return [lead for subject in subjects if (lead := pattern.match(subject))]


def _rest(lead: re.Match[str]) -> str:
    return lead.string[lead.end() :]


def _commonest(values: Iterable[str]) -> str:
    return Counter(values).most_common(1)[0][0]


def _case(descriptions: Iterable[str]) -> Case:
    firsts = [description[:1] for description in descriptions]
    if sum(map(str.isupper, firsts)) >= HABIT * len(firsts):
        return "capital"
    return "small" if sum(map(str.islower, firsts)) >= HABIT * len(firsts) else "any"
