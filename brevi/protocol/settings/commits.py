"""The settings that say how brevi's commits and branches look."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, StringConstraints

from brevi.protocol.base import FrozenShape

DEFAULT_BRANCH_PREFIX = "brevi/"
COMMIT_RULES_FEATURE = "commit-rules"  # a worker without it would ignore every one of these settings


def _branch_prefix(prefix: str) -> str:
    is_plain = re.fullmatch(r"(\w[\w.+-]*/)*\w[\w.+-]*[/_-]", prefix, re.ASCII)
    if not is_plain or ".." in prefix or ".lock/" in prefix or prefix.startswith("refs/"):
        raise ValueError("must be the start of a branch's name, ending in /, - or _, such as bots/brevi/")
    return prefix


def _subject(style: str) -> str:
    is_template = style.count("{subject}") == 1 and not re.search(r"[{}]", re.sub(r"\{(subject|ticket)\}", "", style))
    if style not in ("auto", "conventional", "plain") and not is_template:
        raise ValueError("must be auto, conventional, plain, or a template such as [{ticket}] {subject}")
    return style


_Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000, pattern=r"^[^\x00-\x1f]*$")]
When = Literal["auto", "always", "never"]
BranchPrefix = Annotated[_Line, AfterValidator(_branch_prefix)]
SubjectStyle = Annotated[_Line, AfterValidator(_subject)]


class CommitOverrides(FrozenShape):
    """One repository's exceptions to `commits`. None leaves a setting as it is there."""

    sign: When | None = None
    signing_key: _Line | None = None
    sign_off: When | None = None
    subject: SubjectStyle | None = None
    branch_prefix: BranchPrefix | None = None


class CommitsConfig(FrozenShape):
    """How commits are signed and worded, and how branches are named."""

    sign: When = "auto"
    signing_key: _Line = ""
    sign_off: When = "auto"
    subject: SubjectStyle = "auto"
    branch_prefix: BranchPrefix = DEFAULT_BRANCH_PREFIX

    def overridden(self, overrides: CommitOverrides | None) -> "CommitsConfig":
        """These settings as they apply to a repository that has `overrides`."""
        return self.replace(**overrides.model_dump(exclude_none=True, by_alias=False)) if overrides else self
