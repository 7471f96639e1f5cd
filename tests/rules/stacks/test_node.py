import pytest

from tests.rules.stacks.samples import best, detected, package, workflow

NPX = "npx --no-install"

TESTS = {
    "only a runner": ({"test": "mocha --ui tdd"}, "npm run test"),
    "between a lint and a gate": ({"test": "xo && c8 --100 ava && tsd"}, f"{NPX} ava --tap"),
    "pre and post scripts": (
        {"pretest": "eslint --fix .", "test": "nyc tape 'test/**/*.js' | tap-spec", "posttest": "npm audit"},
        f"{NPX} tape 'test/**/*.js'",
    ),
    "a build that the tests need": (
        {"pretest": "run-s build lint", "build": "tsc", "lint": "eslint .", "test": "TZ=UTC mocha"},
        f"npm run build && TZ=UTC {NPX} mocha",
    ),
    "a pattern of scripts": (
        {"test": "npm-run-all test:*", "test:lint": "eslint .", "test:unit": "jest", "test:e2e": "jest e2e"},
        f"{NPX} jest",
    ),
    "variables that a calling script sets": (
        {"test": "xo && cross-env NODE_ENV=test npm run unit", "unit": "mocha"},
        f"NODE_ENV=test {NPX} mocha",
    ),
    "watching": ({"test": "vitest watch --coverage"}, f"{NPX} vitest run"),
    "updating snapshots": ({"test": "jest -u --watchAll"}, f"{NPX} jest"),
    "the same tests in other time zones": ({"test": "TZ=Asia/Tokyo jest zones && jest"}, f"{NPX} jest"),
    "nyc that loads the compiler": (
        {"test": "nyc --require esm mocha"},
        f"{NPX} nyc --check-coverage=false --require esm mocha",
    ),
    "a plain file": ({"test": "standard && node test/all.js"}, "node test/all.js"),
    "node's own runner": ({"test": "npm run lint && node --test", "lint": "eslint ."}, "node --test"),
    "another name": ({"test": 'echo "Error: no test specified" && exit 1', "spec": "jasmine"}, "npm run spec"),
}


@pytest.mark.parametrize(("scripts", "command"), TESTS.values(), ids=TESTS)
def test_the_first_candidate(scripts, command):
    assert best({"package.json": package(scripts)}).tests[0] == command


HARMFUL = {
    "a flag": {"lint": "eslint --fix ."},
    "a nested script": {"lint": "npm run style", "style": "prettier --write ."},
    "a flag that is passed on": {"lint": "npm run style -- --fix", "style": "eslint ."},
    "a pre script": {"lint": "eslint .", "prelint": "prettier -w ."},
    "a quoted command": {"lint": "concurrently 'eslint .' 'tsc --watch'"},
    "a script under a launcher": {"lint": "dotenv -- npm run style", "style": "eslint --fix ."},
    "a target of make": {"lint": "make fmt"},
    "an upload": {"test": "./check.sh", "posttest": "codecov"},
    "a release": {"test": "./check.sh && npm publish"},
}


@pytest.mark.parametrize("scripts", HARMFUL.values(), ids=HARMFUL)
def test_a_harmful_script_is_never_a_check(scripts):
    way = best({"package.json": package(scripts), "Makefile": "fmt:\n\tprettier --write .\n"})
    assert way.tests + way.lints == []


def test_the_lints_are_the_named_scripts_and_what_the_test_script_runs_beside_its_tests():
    scripts = {"test": "xo && ava && tsd", "lint": "xo", "typecheck": "tsc --noEmit"}
    assert best({"package.json": package(scripts)}).lints == ["npm run lint", "npm run typecheck", f"{NPX} tsd"]


def test_scripts_that_call_each_other_without_end_are_followed_only_so_far():
    scripts = {f"test:{number}": "run-p test:*" for number in range(30)} | {"test": "run-p test:*"}
    assert best({"package.json": package(scripts)}).tests == []


@pytest.mark.parametrize(("imported", "first"), [("..", "npm run build && npm run test"), ("../src", "npm run test")])
def test_it_builds_first_only_if_the_tests_load_what_is_built(imported, first):
    manifest = package({"test": "mocha", "build": "tsc"}, main="dist/index.js")
    assert best({"package.json": manifest, "test/a.js": f"require('{imported}')"}).tests[0] == first


def test_a_workspace_runs_its_members_test_scripts_or_else_their_runners():
    files = {"package.json": package(workspaces=["packages/*"]), "packages/a/package.json": package({"test": "jest"})}
    assert best(files).tests == ["npm run test --workspaces --if-present"]
    [check] = best(files | {"packages/b/package.json": package({"test": "jest -u"})}).tests
    assert "(cd ./packages/a && npm run test)" in check
    assert f"(cd ./packages/b && {NPX} jest)" in check


MANAGERS = {
    "npm": ({"package-lock.json": '{"lockfileVersion": 3}'}, {}, "npm install --no-save", {}),
    "no lock file": ({}, {}, "npm install --no-package-lock", {}),
    "pnpm": ({"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, {}, "pnpm install --frozen-lockfile", {"pnpm": "8"}),
    "Yarn 1": ({"yarn.lock": ""}, {}, "yarn install --frozen-lockfile --ignore-engines", {"yarn": "1"}),
    "Bun": ({"bun.lock": ""}, {}, "bun install --frozen-lockfile", {"bun": ""}),
    "the one that is declared, of two": (
        {"yarn.lock": "__metadata:\n", "pnpm-lock.yaml": ""},
        {"packageManager": "yarn@4.5.1+sha512.abc"},
        "yarn install --immutable",
        {"yarn": "4.5.1"},
    ),
}


@pytest.mark.parametrize(("files", "fields", "install", "tools"), MANAGERS.values(), ids=MANAGERS)
def test_the_package_manager(files, fields, install, tools):
    files = files | {"package.json": package({"test": "jest"}, **fields)}
    assert best(files).setup == [install]
    assert {name: version for name, version in detected(files).tools.items() if name != "node"} == tools


VERSIONS = {
    "nothing": ({}, {}, ">=16,<25"),
    "a pin": ({".nvmrc": "v22.11.0\n"}, {}, "22"),
    "a code name": ({".nvmrc": "lts/iron"}, {}, "20"),
    "an alias": ({".nvmrc": "lts/*"}, {"engines": {"node": ">= 20.0.0"}}, ">=20,<25"),
    "Volta": ({}, {"volta": {"node": "18.2.0"}}, "18"),
    "a range with choices": ({}, {"engines": {"node": "^20.19.0 || ^22.12.0"}}, ">=22.12,<23"),
    "a bounded range": ({}, {"engines": {"node": ">=18 <21"}}, ">=18,<21"),
    "newer than is assumed": ({}, {"engines": {"node": ">=26"}}, "26"),
    "CI's two newest": (workflow("strategy:\n  matrix:\n    node: [16.x, 18.x, 20.x, 21.x]"), {}, ">=18,<21"),
    "Travis, long ago": ({".travis.yml": "node_js: ['0.10', 6]"}, {}, "16"),
    "a tool that a new Node breaks": ({}, {"devDependencies": {"webpack": "^4.1.0"}}, "16"),
}


@pytest.mark.parametrize(("files", "fields", "version"), VERSIONS.values(), ids=VERSIONS)
def test_the_version(files, fields, version):
    assert detected(files | {"package.json": package({"test": "jest"}, **fields)}).tools["node"] == version
