"""How `tools` may be written, and which version is chosen."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brevi.protocol.errors import InvalidError
from brevi.rules.recipes import parse_recipe
from brevi.rules.tools import admits, normal_requirement
from brevi_worker.toolchains.catalog import tool_named
from brevi_worker.toolchains.versions import best_first, nearest_first, summarise


def tools_in(text):
    return parse_recipe(text.encode(), "brevi.toml").tools


@pytest.mark.parametrize(
    ("text", "tools"),
    [
        ('tools = ["node@22", "python 3.12", "redis"]', {"node": "22", "python": "3.12", "redis": ""}),
        ('tools = "NodeJS >=18,<21, postgres"', {"node": ">=18,<21", "postgresql": ""}),
        ('tools = "python==3.12.*"', {"python": "3.12"}),
        ('tools = "pnpm@9.1.0+sha512.abc"', {"pnpm": "9.1.0"}),
        ("tools = []", {}),
        ('[tools]\nnode = 22\nuv = "latest"\nredis = true', {"node": "22", "uv": "", "redis": ""}),
        ('tools = { node = "v20.1.0", jdk = "1.8", yarn = "^4" }', {"node": "20.1.0", "java": "8", "yarn": "4"}),
    ],
)
def test_ways_to_write_tools(text, tools):
    assert tools_in(text) == tools


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[tools]\npython = 3.10", "3.10 is the same as 3.1; put it in quotes"),
        ('tools = { node = "newest" }', "'newest' is not a version of node"),
        ('tools = { node = ["20", "22"] }', "give node one version"),
        ('tools = ["node@20", "nodejs@22"]', "node is there twice"),
        ('tools = ["other-channel::thing"]', "is not a version"),
        ('tools = ["../thing"]', "is not a tool's name"),
        ("tools = 3", "make it a table"),
        ('[tools]\nnode = "22"\nverify = "npm test"', r"`verify` inside the \[tools\] table"),
    ],
)
def test_mistakes_in_tools_are_named(text, complaint):
    with pytest.raises(InvalidError, match=complaint):
        tools_in(text)


@pytest.mark.parametrize(
    ("requirement", "admitted", "refused"),
    [
        ("3.1", "3.1.9", "3.10.0"),
        ("20.0.0", "20", "20.0.1"),
        (">= 18 <21", "20.9.0", "21.0.0"),
        ("<=20", "20.5.0", "21.0.0"),
        ("^20.3", "20.9.0", "20.2.0"),
        ("^0.4.1", "0.4.9", "0.5.0"),
        ("~20.3.1", "20.3.9", "20.4.0"),
        ("~=3.9", "3.13.0", "4.0"),
        ("~> 3.1.2", "3.1.9", "3.2.0"),
        ("18.x || >=22", "23.0.0", "20.0.0"),
        ("18 - 20", "20.4.0", "21.0.0"),
        (">=3.8, !=3.9.*", "3.10.0", "3.9.4"),
        ("4.0.0-rc.1", "4.0.0-rc.1", "4.0.0"),
    ],
)
def test_what_a_requirement_admits(requirement, admitted, refused):
    normal = normal_requirement("tool", requirement)
    assert admits(normal, admitted)
    assert not admits(normal, refused)


@given(st.text("0123.x*^~<>=!|, -vrc", max_size=12))
def test_a_requirement_is_refused_or_has_one_lasting_form(text):
    try:
        normal = normal_requirement("tool", text)
    except InvalidError:
        return
    assert normal_requirement("tool", normal) == normal


PYTHONS = ["2.7.18", "3.8.1", "3.8.20", "3.11.2", "3.12.1", "3.12.9", "3.14.0", "3.15.0rc1"]


@pytest.mark.parametrize(
    ("requirement", "best"), [("", "3.12.9"), (">=3.8", "3.12.9"), (">=3.13", "3.14.0"), ("<3.11", "3.8.20")]
)
def test_of_several_that_fit_the_one_nearest_the_usual_series_is_best(requirement, best):
    assert best_first(tool_named("python"), requirement, PYTHONS)[0] == best


@pytest.mark.parametrize(
    ("requirement", "nearest"), [("3.8.5", "3.8.20"), ("3.9", "3.11.2"), ("3.15", "3.14.0"), ("<2", "2.7.18")]
)
def test_a_stand_in_is_of_the_same_series_or_else_the_next(requirement, nearest):
    assert nearest_first(tool_named("python"), requirement, PYTHONS)[0] == nearest


def test_a_summary_has_each_series_and_the_neighbours_of_what_was_asked():
    assert (
        summarise(tool_named("python"), "3.8.5", PYTHONS) == "2.7.18, 3.8.1, 3.8.20, 3.11.2, 3.12.9, 3.14.0 and 1 more"
    )
