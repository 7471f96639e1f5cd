"""Moving the agent's edits from the text that set-up left to the text that is stored."""

import pytest

from brevi_worker.git.recorder import lines


def text(letters):
    return "".join(f"{letter}\n" for letter in letters).encode()


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "SCRATCH", tmp_path)


# Each letter is a line. S and T are set-up's, and M is the agent's.
@pytest.mark.parametrize(
    ("stored", "found", "edited", "expected", "overlaps"),
    [
        ("abc", "Sbc", "SMc", "aMc", False),
        ("abc", "aSbc", "aSMbc", "aMbc", False),
        ("abc", "aSbc", "aMSbc", "aMbc", False),
        ("abc", "ac", "aMc", "abMc", False),
        ("abc", "ac", "Mc", "Mbc", False),
        ("abc", "aSc", "aS", "ab", False),
        ("abc", "aSc", "abM", "abM", False),
        ("abc", "aSbc", "abcM", "abcM", False),
        ("abc", "aSc", "aMc", "aMc", True),
        ("abc", "aSc", "ac", "ac", True),
        ("abc", "aSbc", "aMbc", "aMbc", True),
        ("abc", "aSTbc", "aSMTbc", "aSMTbc", True),
        ("abc", "ac", "M", "M", True),
    ],
)
def test_edits_are_carried(stored, found, edited, expected, overlaps):
    assert lines.carry_edits(found=text(found), edited=text(edited), onto=text(stored)) == (text(expected), overlaps)


def test_a_last_line_without_a_break_is_not_joined_to_the_next():
    assert lines.carry_edits(found=b"a\nS\n", edited=b"a\nS\nM", onto=b"a\nb").text == b"a\nb\nM"
