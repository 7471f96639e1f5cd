import pytest
from hypothesis import given
from hypothesis import strategies as st

from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import Recipe, RepoConfig
from brevi.rules.recipes import MAX_RECIPE_BYTES, merge_recipes, parse_recipe

EVERY_KEY = '''\
setup = "uv sync"
start = ["redis-server"]
verify = ["uv run ruff check", "uv run pytest -q"]
reports = "build/*.xml"
known_failures = ["tests/test_net.py::test_get"]
network = "example.com"
instructions = """
Écris en français.
Be brief."""

[env]
GREETING = "¡hola!"
'''


def test_every_key_loads():
    assert parse_recipe(EVERY_KEY.encode(), "brevi.toml") == Recipe(
        setup=["uv sync"],
        start=["redis-server"],
        verify=["uv run ruff check", "uv run pytest -q"],
        reports=["build/*.xml"],
        known_failures=["tests/test_net.py::test_get"],
        network=["example.com"],
        instructions="Écris en français.\nBe brief.",
        env={"GREETING": "¡hola!"},
    )


def test_a_file_saved_on_windows_loads_as_a_clean_one():
    saved = EVERY_KEY.replace("\n", "\r\n").encode("utf-8-sig")
    assert parse_recipe(saved, "brevi.toml") == parse_recipe(EVERY_KEY.encode(), "brevi.toml")


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b'setup = "a"\nverify = pytest\n', "line 2"),
        (b'setup = "a"\nverify = [\n"b",\n', "line 3"),
        ("verify = \u201cpytest\u201d".encode(), "left double quotation mark"),
        ('verify =\u00a0"pytest"'.encode(), "no-break space"),
        (b'verfy = "a"', "'verfy'; did you mean `verify`?"),
        (b'Verify = "a"', "did you mean `verify`?"),
        (b'colour = "a"', "the keys are tools, setup"),
        (b"verify = 3", "make `verify` a string or a list of strings"),
        (b"[env]\nPORT = 3000", "env.PORT"),
        (b'[env]\nA = "b"\nverify = "pytest"', "move it above the [env] line"),
        (b'verify = "a\\u0000"', "NUL"),
        ('\n# café\nverify = "a"'.encode("latin-1"), "not UTF-8 text at line 2"),
        (b"verify = " + b"[" * 5000, "too large or too deep"),
        (b"#" * (MAX_RECIPE_BYTES + 1), "over 256 KiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_gets_one_sentence_that_names_the_fault(content, says):
    with pytest.raises(InvalidError) as caught:
        parse_recipe(content, "the base's brevi.toml")
    assert str(caught.value).startswith("the base's brevi.toml ")
    assert says in str(caught.value)
    assert "\n" not in str(caught.value)


@given(st.integers(0, len(EVERY_KEY)), st.integers(0, 20), st.binary(max_size=4))
def test_a_damaged_file_either_loads_or_is_refused(at, removed, added):
    content = EVERY_KEY.encode()
    try:
        outcome = parse_recipe(content[:at] + added + content[at + removed :], "brevi.toml")
    except InvalidError as error:
        outcome = error
    assert isinstance(outcome, Recipe) or str(outcome).startswith("brevi.toml ")


def test_the_highest_recipe_that_gives_a_key_wins_even_with_an_empty_list():
    merged = merge_recipes(
        Recipe(setup=["low"], verify=["low"], env={"A": "1"}, instructions="low"),
        RepoConfig(remote="a/b", setup=["middle"], env={"B": "2"}),
        Recipe(verify=[]),
    )
    assert merged == Recipe(setup=["middle"], verify=[], env={"B": "2"}, instructions="low")


def test_a_blank_check_is_no_check():
    assert merge_recipes(Recipe(verify=["pytest"]), Recipe(verify=[" "])).verify == []
