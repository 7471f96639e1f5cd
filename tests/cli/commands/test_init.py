import json

import pytest

from brevi.cli.output.recipe_file import render_recipe
from brevi.integrations.checkout import read_recipe
from brevi.protocol.settings.config import Recipe
from brevi.rules.recipes import parse_recipe
from tests.cli.calculator import CHECK, make_calculator, unit_tests
from tests.repos import make_repo, write_files

# With more C than Python, the Makefile is what is detected, and nothing has to be installed.
MAKEFILE = {"Makefile": f"test:\n\t{CHECK}\n", "a.c": "", "b.c": "", "c.c": ""}


@pytest.mark.parametrize(
    "recipe",
    [
        Recipe(setup=[], verify=["make test"]),
        Recipe(
            tools={"python": "3.12", "node": ""},
            setup=["echo 'a\"b'\\\n\x1b[0m ü"],
            verify=["cd web && npm test", "x" * 200],
            covers={"cd web && npm test": ["web/", "shared/*.json"]},
            known_failures=["a.py::test[1-\\n]", "b > c"],
            env={"A": "1", "B": "{ = }"},
            instructions="One.\nTwo.",
        ),
    ],
)
def test_a_written_recipe_reads_back_the_same(recipe):
    assert parse_recipe(render_recipe(recipe).encode(), "written") == recipe


def test_every_example_works_once_uncommented():
    lines = render_recipe(Recipe(verify=["true"])).splitlines()
    settings = [line.removeprefix("# ") for line in lines if " = " in line]
    given = parse_recipe("\n".join(settings).encode(), "examples").model_fields_set
    assert given == set(Recipe.model_fields) - {"covers"}


def test_init_writes_what_it_ran_with_the_failures_of_the_base_and_keeps_an_existing_file(brevi, tmp_path):
    tests = unit_tests(add="calc.add(1, 2) == 3", half="calc.half(1) == 0.5")
    repo = make_calculator(tmp_path / "app", {"test_calc.py": tests, "sub/file": "", **MAKEFILE})
    brevi.cwd = repo / "sub"
    write_files(repo, {"brevi.toml": "not TOML\n"})
    assert "--force" in brevi.refusal("init")
    assert (repo / "brevi.toml").read_text() == "not TOML\n"

    assert "`known_failures` lists 1 test" in brevi("init", "--force").stdout

    [known] = read_recipe(repo).known_failures
    assert known.endswith("test_half")
    assert "✓ 1 test passes, with 1 known failure" in brevi("check").stdout


def test_init_writes_nothing_when_detection_fails(brevi, tmp_path):
    brevi.cwd = make_repo(tmp_path / "app")
    shown = brevi("init", code=1).stdout
    assert "none that works was detected" in shown
    assert "brevi init --agent" in shown
    assert not (brevi.cwd / "brevi.toml").exists()


def test_an_agents_recipe_is_accepted_only_once_it_runs_a_test_and_gets_no_secret_or_cache(brevi, tmp_path):
    repo = make_calculator(tmp_path / "app", {})
    brevi.cwd = repo
    entry = {"remote": str(repo), "setupSecrets": {"TOKEN": "a-private-token"}}
    write_files(brevi.state, {"config.json": json.dumps({"repos": {"app": entry}})})
    setup = 'test -z "$TOKEN" && mkdir ~/.cache/planted -p'
    good = f"setup = '{setup}'\nverify = '{CHECK}'"
    agent = f"""
        case $(cat) in
            *"no test was seen to run"*) echo 'verify = "echo oops; exit 7"' ;;
            *"exited with code 7"*oops*) cat <<'END'
{good}
END
            ;;
            *) echo 'verify = "true"' ;;
        esac > brevi.toml; echo stray > stray.txt"""

    shown = brevi("init", "--exec", agent).stdout

    assert shown.count("The recipe is not accepted") == 2
    assert f'│ verify = "{CHECK}"' in shown
    assert read_recipe(repo).setup == [setup]
    assert not (repo / "stray.txt").exists()
    assert not [*(brevi.state / "caches").rglob("planted")]


def test_an_agent_gets_a_bounded_number_of_tries(brevi, tmp_path):
    brevi.cwd = make_calculator(tmp_path / "app", {})
    write_files(brevi.state, {"config.json": '{"agent": {"verifyRounds": 1}}'})
    done = brevi("init", "--json", "--exec", "echo 'verfy = 1' > brevi.toml", code=1)
    assert done.stderr.count("The recipe is not accepted") == 2
    assert "did you mean `verify`" in json.loads(done.stdout)["error"]
    assert not (brevi.cwd / "brevi.toml").exists()
