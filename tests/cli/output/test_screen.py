import fcntl
import os
import pty
import struct
import termios
import tty
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brevi.cli.output.screen import Screen, inert, print_json


def on_terminal(columns, draw):
    reader, writer = pty.openpty()
    tty.setraw(writer)
    fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    with os.fdopen(writer, "w") as stream, os.fdopen(reader, "rb", buffering=0) as output:
        draw(Screen(stream))
        stream.write("\0")
        stream.flush()
        shown = b""
        while not shown.endswith(b"\0"):
            shown += output.read(4096)
    return shown[:-1].decode()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[31mred\x1b[0m", "red"),
        ("a\x1b]0;new title\x07b", "ab"),
        ("a\x1b]52;c;c2VjcmV0\x1b\\b", "ab"),
        ("a\x9b2Jb", "a2Jb"),
        ("failed\rpassed", "failedpassed"),
        ("\u202etxt.exe", "txt.exe"),
        ("\x1b\x1b[0m[2J", "[2J"),
        ("[bold red]tag[/] :smile: 修复 🎉\tend\n", "[bold red]tag[/] :smile: 修复 🎉\tend\n"),
    ],
)
def test_only_what_would_command_the_terminal_is_removed(text, shown):
    assert inert(text) == shown


@given(st.text(st.sampled_from("\x1b[]0;m\x07\\\x9b\r\b(B") | st.characters()))
def test_no_control_character_survives(text):
    assert {each for each in inert(text) if unicodedata.category(each) == "Cc"} <= {"\n", "\t"}


def test_json_holds_no_raw_escape(capsys):
    print_json({"title": "\x1b[2J\x9b"})
    assert capsys.readouterr().out == '{\n  "title": "\\u001b[2J\\u009b"\n}\n'


def test_a_pipe_gets_whole_plain_lines_and_no_status(capsys):
    screen = Screen()
    screen.status("working")
    screen.clipped(("x" * 300, "bad"))
    screen.paragraph("> ", "word " * 40 + "end\nnext")
    assert capsys.readouterr().out == f"{'x' * 300}\n> {'word ' * 40}end\n  next\n"


def test_a_table_lines_up_wide_characters_and_fits_the_terminal():
    os.environ["NO_COLOR"] = "1"
    rows = [["修复", "$1", "one\ntwo"], ["ab", "$2", "很长的标题" * 9]]
    lines = on_terminal(20, lambda screen: screen.table(["id", "cost", "title"], rows, spare=["cost"])).splitlines()
    assert lines[:2] == ["ID    TITLE", "修复  one two"]
    assert lines[2] == "ab    很长的标题很 …"


def test_the_next_line_replaces_the_status_row():
    def draw(screen):
        screen.status("working")
        screen.line(("done", "good"))

    assert on_terminal(80, draw) == "\x1b[2mworking\x1b[0m\r\x1b[K\x1b[32mdone\x1b[0m\n"


def test_a_long_text_is_made_inert_and_each_line_gets_its_style(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    shown = on_terminal(5, lambda screen: screen.lines("+new\x1b[2K line\n same", lambda line: "good" * ("+" in line)))
    assert shown == "\x1b[32m+new line\x1b[0m\n same\n"
