import pytest

from brevi.cli.inputs.task_text import MAX_FILE_BYTES, MAX_TITLE_CHARS, given_task
from brevi.protocol.errors import InvalidError


def read(tmp_path, content):
    path = tmp_path / "task.md"
    path.write_bytes(content)
    return given_task(None, str(path))


@pytest.mark.parametrize(
    "text",
    [
        "Fix café\n\n    code\nmore\n",
        "Fix café\r\n\r\n    code\r\nmore",
        "Fix café\r    code\rmore\r",
        "\ufeffFix café\n    code\nmore\n",
        "\n \n  Fix café \t\n \n    code\nmore\n\n\n",
        "## Fix café\n\n    code\nmore\n",
        "Fix café\n========\n\n    code\nmore\n",
    ],
)
def test_files_as_editors_save_them(tmp_path, text):
    assert read(tmp_path, text.encode()) == ("Fix café", "    code\nmore")


@pytest.mark.parametrize("text", ['---\ntitle: "Fix it"\n---\nBody', "---\ntags: bug\n---\n\n# Fix it\nBody"])
def test_front_matter_is_not_taken_for_the_title(tmp_path, text):
    assert read(tmp_path, text.encode()) == ("Fix it", text)


def test_an_issue_number_is_not_a_heading():
    assert given_task("#12 crashes on `$(x)`", None) == ("#12 crashes on `$(x)`", "")


def test_a_long_first_line_reaches_the_agent_whole():
    text = "word " * 500 + "end"
    title, description = given_task(text, None)
    assert title[-5:] == "word…"
    assert description == text
    assert len(title) <= MAX_TITLE_CHARS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n\n", "has no title"),
        ("Fix\ncafé".encode("cp1252"), "not UTF-8 text at line 2"),
        ("Fix".encode("utf-16"), "save it as UTF-8"),
        ("Fix".encode("utf-16-le"), "save it as UTF-8"),
        (b"x" * (MAX_FILE_BYTES + 1), "over 8 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, content, cause):
    with pytest.raises(InvalidError, match=f"task.md .*{cause}"):
        read(tmp_path, content)
