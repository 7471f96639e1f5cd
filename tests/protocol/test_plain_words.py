"""The sentences are found by the start of a pattern, so a pattern that is edited can lose its own."""

import pytest
from pydantic import TypeAdapter, ValidationError

from brevi.protocol.base import CommitId, CommitPrefix, Identifier, Timestamp, explain
from brevi.protocol.settings.commits import _Line
from brevi.protocol.settings.config import RepoConfig, Variables
from brevi.protocol.settings.model_access import HeaderName
from brevi.protocol.v1.tasks import BranchName


@pytest.mark.parametrize(
    ("shape", "value", "words"),
    [
        (Timestamp, "tomorrow", "must be a time such as"),
        (Identifier, "a/b", "only letters, digits, dots, hyphens and underscores"),
        (HeaderName, "a b", "only letters, digits, dots, hyphens and underscores"),
        (Variables, {"1st": "x"}, "not start with a digit"),
        (BranchName, "a b", "or hold a space"),
        (RepoConfig, {"remote": "-x"}, "must not be empty or start with a hyphen"),
        (_Line, "a\nb", "must be one line"),
        (CommitId, "abc1234", "a commit's whole id"),
        (CommitPrefix, "abc", "at least the first 7 characters"),
    ],
)
def test_text_that_misses_its_pattern_is_told_what_to_be(shape, value, words):
    with pytest.raises(ValidationError) as refusal:
        TypeAdapter(shape).validate_python(value)
    assert words in explain(refusal.value)
