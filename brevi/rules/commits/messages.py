"""Making a commit's message follow a repository's conventions. A message that already does is left as it is."""

import re
import textwrap
from dataclasses import dataclass

from brevi.protocol.worker.dispatch import Author
from brevi.rules.commits.conventions import CONVENTIONAL_LEAD, SIMPLE_LEADS, USUAL_TYPES, Case, Conventions
from brevi.rules.pulls.defuse import defuse, with_quiet_scopes

MAX_PASSES = 5
LEAST_DESCRIPTION_CHARS = 10
LEAST_BODY_CHARS = 20  # where a body is needed

# For a subject with no type, the first words that suggest each. With none of them, it is the first allowed fallback.
_TYPE_BY_VERB = {
    "fix": r"fix|correct|repair|prevent|handle|stop|avoid|resolve",
    "test": r"test|add (\w+ )?tests?",
    "docs": r"document|describe|explain",
    "feat": r"add|implement|support|allow|introduce|let",
    "perf": r"speed|optimi[sz]e",
    "refactor": r"refactor|rename|move|simplify|extract",
}
_FALLBACK_TYPES = ("chore", "refactor", "fix")
_TRAILER = re.compile(r"[A-Za-z][\w-]*: \S")


@dataclass(frozen=True)
class Wording:
    """The conventions, with what they need to know of one run."""

    conventions: Conventions
    ticket: str  # its identifier
    author: Author
    headline: str  # the subject of the whole change, which lends its scope or area to the lesser commits

    def message(self, text: str) -> str:
        """`text` in the repository's style, signed off if need be, and unable to close a ticket or ping anyone."""
        for _ in range(MAX_PASSES):  # defusing lengthens lines, and fitting them may bring new words together
            revised = defuse(self._fitted(text), "commit", own=[self.ticket], scopes=self.conventions.scopes)
            if revised == text:
                break
            text = revised
        return text

    def subject(self, text: str) -> str:
        """One line in the repository's style, at any length."""
        return "".join(self._parts(text))

    def _fitted(self, text: str) -> str:
        """The message with its subject styled, its lines within their limits, and its sign-off."""
        conventions = self.conventions
        sign_off = f"Signed-off-by: {self.author.name} <{self.author.email}>"
        first, *lines = text.strip().split("\n")
        if conventions.sign_off:
            lines = [line for line in lines if line != sign_off]
        body = "\n".join(lines).strip("\n")
        lead, description, end = self._parts(first)
        if conventions.max_subject_chars:
            room = max(conventions.max_subject_chars - len(lead + end), LEAST_DESCRIPTION_CHARS)
            if len(description) > room:
                body = f"{description}\n\n{body}".rstrip()
                description = textwrap.wrap(description, room - 1)[0] + "…"
        if conventions.needs_body and len(body) < LEAST_BODY_CHARS:
            body = f"This is part of the work on {self.ticket}.\n\n{body}".rstrip()
        if conventions.max_line_chars:
            body = "\n".join(_wrapped(line, conventions.max_line_chars) for line in body.split("\n"))
        if conventions.sign_off:
            ends_in_trailers = all(map(_TRAILER.match, body.rpartition("\n\n")[2].split("\n")))
            body += f"\n{sign_off}" if ends_in_trailers else f"\n\n{sign_off}"
        return "\n\n".join(filter(None, [lead + description + end, body.strip("\n")]))

    def _parts(self, subject: str) -> tuple[str, str, str]:
        """A styled subject as what comes before its description, the description, and what comes after."""
        conventions = self.conventions
        before, _, after = conventions.template.replace("{ticket}", self.ticket).partition("{subject}")
        subject = subject.strip().removeprefix(before).removesuffix(after)
        if "{ticket}" in conventions.template:  # the agent may have named it in a form of its own
            subject = re.sub(rf"^\[?{re.escape(self.ticket)}\]?:? +", "", subject)
        lead, description = self._split_lead(subject)
        if conventions.lead != "free" or conventions.max_subject_chars:
            description = _in_case(description.rstrip(".,:;!? ") or "update", conventions.case)
        lead = with_quiet_scopes(lead, conventions.scopes)
        return before + lead, with_quiet_scopes(description, conventions.scopes), after

    def _split_lead(self, subject: str) -> tuple[str, str]:
        """The lead that the subject should have, and its words without the one that it has."""
        conventions = self.conventions
        typed = CONVENTIONAL_LEAD.match(subject)
        if typed and typed["type"].lower() not in (*USUAL_TYPES, *map(str.lower, conventions.types)):
            typed = None
        description = subject[typed.end() :] if typed else subject
        match conventions.lead:
            case "free":
                return "", subject
            case "none":
                return "", description
            case "conventional":
                # commitlint takes all up to the last `): ` for the scope.
                return self._conventional_lead(typed, description), description.replace("): ", "), ")
        pattern = SIMPLE_LEADS[conventions.lead]
        if own := pattern.match(subject):
            return own[0], subject[own.end() :]
        borrowed = pattern.match(self.headline)
        return borrowed[0] if borrowed else conventions.usual_lead, description

    def _conventional_lead(self, typed: re.Match[str] | None, description: str) -> str:
        conventions = self.conventions
        allowed = {name.lower(): name for name in conventions.types}
        suggested = [
            name for name, verbs in _TYPE_BY_VERB.items() if re.match(rf"({verbs})(e?[sd])?\b", description, re.I)
        ]
        wanted = [typed["type"].lower() if typed else "", *suggested, *_FALLBACK_TYPES]
        kind = next((allowed[name] for name in wanted if name in allowed), conventions.types[0])
        scope = self._scope(typed)
        mark = typed["breaking"] if typed and conventions.allows_breaking_mark else ""
        return f"{kind}({scope}){mark}: " if scope else f"{kind}{mark}: "

    def _scope(self, typed: re.Match[str] | None) -> str:
        """The subject's own scope if that is allowed, or else the best one to be had if one is required."""
        conventions = self.conventions
        if conventions.scope == "forbidden":
            return ""
        wanted = [typed["scope"] if typed else ""]
        if conventions.scope == "required":
            headline = CONVENTIONAL_LEAD.match(self.headline)
            wanted += [headline["scope"] if headline else "", *conventions.past_scopes, *conventions.scopes, "all"]
        if conventions.scopes:
            return next((scope for scope in wanted if scope in conventions.scopes), "")
        scope = next(filter(None, wanted), "")
        return scope.lower() if conventions.case == "never-capital" else scope


def _in_case(description: str, case: Case) -> str:
    """Only a plain first word changes its case, since `API` and `getUser` are names. A linter spares quoted ones."""
    word, space, rest = description.partition(" ")
    is_plain = re.fullmatch(r"[^\W\d_][^\W\d_]*(['-][^\W\d_]+)*[,:]?", word) and word[1:] == word[1:].lower()
    if case == "all-small":
        return description.lower()
    if case == "any":
        return description
    if is_plain:
        return (word[0].upper() if case == "capital" else word[0].lower()) + description[1:]
    return f"`{word}`{space}{rest}" if case == "never-capital" and word[:1].isupper() else description


def _wrapped(line: str, width: int) -> str:
    """A line within `width`. An address is never broken."""
    if len(line) <= width:
        return line
    return "\n".join(textwrap.wrap(line, width, break_long_words="://" not in line, break_on_hyphens=False))
