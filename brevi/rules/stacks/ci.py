"""What a repository's CI runs, and with which tools and services: GitHub Actions, GitLab, Travis and CircleCI."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from brevi.rules.stacks.folder import Folder, Table, dig, items, string, strings, table
from brevi.rules.stacks.shell import Command, split_commands
from brevi.rules.stacks.yaml_files import parse_yaml

_MAX_WORKFLOWS = 10
_MAX_JOBS = 60
_MAX_VALUES = 40

_WORKFLOW = re.compile(r"\.(?:github|gitea|forgejo)/workflows/[^/]+\.ya?ml")
_LIKELY_WORKFLOW = re.compile(r"test|\bci\b|main|build|check")
_OTHER_WORKFLOW = re.compile(r"release|publish|deploy|docs|pages|stale|label|codeql|scorecard|bench|fuzz|downstream")
_GITLAB = ".gitlab-ci.yml"
_TRAVIS = ".travis.yml"
_CIRCLE = ".circleci/config.yml"

_EXPRESSION = re.compile(r"\$\{\{(.{0,200}?)\}\}")
_VERSION_INPUT = re.compile(r"(python|node|go|java|ruby|bun|poetry)[-_]versions?")
_VERSION_AXIS = re.compile(r"(python|node|ruby)(?:[-_]versions?)?")
_ACTION_TOOLS = {"pnpm/action-setup": "pnpm", "snok/install-poetry": "poetry"}
_IMAGE = re.compile(r"(?:.*/)?(python|node|golang|go|ruby|openjdk|eclipse-temurin):(\d[\d.]*).*")
_TOOL_NAMES = {"golang": "go", "node_js": "node", "openjdk": "java", "eclipse-temurin": "java", "jdk": "java"}


@dataclass(frozen=True)
class Container:
    """A service that runs beside a job."""

    name: str  # its host name
    image: str
    env: dict[str, str] = field(default_factory=dict)
    ports: list[str] = field(default_factory=list)
    command: str = ""


@dataclass
class CiJob:
    """One job of a CI definition, as far as detection reads it."""

    source: str
    steps: list[tuple[str, Command]] = field(default_factory=list)  # each with the folder that it runs in
    versions: dict[str, list[str]] = field(default_factory=dict)  # by tool, as written
    containers: list[Container] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)

    def commands_in(self, folder: Folder) -> list[Command]:
        return [command for place, command in self.steps if place == folder.path]

    def add_script(self, script: str, place: str = "") -> None:
        for command in split_commands(script):
            if command.program == "cd" and len(command.words) == 2:
                place = posixpath.join(place, command.words[1])
            else:
                self.steps.append((posixpath.normpath(place).removeprefix("."), command))

    def add_versions(self, tool: str, versions: list[str]) -> None:
        self.versions.setdefault(_TOOL_NAMES.get(tool, tool), []).extend(versions[:_MAX_VALUES])

    def add_image(self, image: str) -> None:
        if match := _IMAGE.fullmatch(image[:200]):
            self.add_versions(match[1], [match[2]])


def ci_files(top: Folder) -> list[str]:
    """Those most likely to run the tests come first."""
    paths = [path for name in (".github", ".gitea", ".forgejo") for path in top.below(f"{name}/workflows")]
    workflows = sorted(filter(_WORKFLOW.fullmatch, paths), key=_rank)
    workflows = [path for path in workflows if "test" in path or not _OTHER_WORKFLOW.search(path)]
    return workflows[:_MAX_WORKFLOWS] + [name for name in (_GITLAB, _TRAVIS, _CIRCLE) if top.has(name)]


def read_ci(top: Folder) -> list[CiJob]:
    readers = {_GITLAB: _gitlab_jobs, _TRAVIS: _travis_jobs, _CIRCLE: _circle_jobs}
    jobs: list[CiJob] = []
    for path in ci_files(top):
        read = readers.get(path, _github_jobs)
        jobs += read(path, parse_yaml(top.text(path)))
    return jobs[:_MAX_JOBS]


def variables(value: Any) -> dict[str, str]:
    """From a table, or from a list of `NAME=value`."""
    if isinstance(value, dict):
        return {name: string(value, name) for name in value}
    pairs = [line.partition("=") for line in strings(value)]
    return {name: text for name, _, text in pairs}


def _rank(path: str) -> tuple[bool, bool, int]:
    name = path.rpartition("/")[2].lower()
    return (not _LIKELY_WORKFLOW.search(name), "test" not in name, len(name))


def _github_jobs(source: str, workflow: Table) -> Iterator[CiJob]:
    for written in table(workflow, "jobs").values():
        systems = string(written, "runs-on")
        if systems.startswith(("windows", "macos")):
            continue
        job = CiJob(source, env=variables(workflow.get("env")) | variables(dig(written, "env")))
        matrix = table(written, "strategy", "matrix")
        default_place = string(written, "defaults", "run", "working-directory")
        default_place = default_place or string(workflow, "defaults", "run", "working-directory")
        for key in [*matrix, *(key for row in items(matrix, "include")[:1] for key in table(row))]:
            if axis := _VERSION_AXIS.fullmatch(key):
                job.add_versions(axis[1], _values(f"matrix.{key}", matrix, {}))
        job.add_image(string(written, "container") or string(written, "container", "image"))
        for step in [written, *items(written, "steps")]:  # a job that calls another workflow has inputs too
            _add_github_versions(job, step, matrix)
            script = _fill_in(string(step, "run"), matrix, job.env)
            job.add_script(script, string(step, "working-directory") or default_place)
            if "test" in script or "tox" in script:
                job.env |= variables(dig(step, "env"))
        for name, service in table(written, "services").items():
            image = _fill_in(string(service, "image") or string(service), matrix, job.env)
            job.containers.append(Container(name, image, variables(dig(service, "env")), strings(service, "ports")))
        yield job


def _add_github_versions(job: CiJob, step: Any, matrix: Table) -> None:
    action = string(step, "uses").partition("@")[0]
    for name in table(step, "with"):
        match = _VERSION_INPUT.fullmatch(name)
        tool = match[1] if match else _ACTION_TOOLS.get(action) if name == "version" else None
        if tool is None:
            continue
        written = string(step, "with", name)
        expression = _EXPRESSION.search(written)
        versions = _values(expression[1], matrix, job.env) if expression else written.split()
        job.add_versions(tool, versions)


def _values(expression: str, matrix: Table, env: dict[str, str]) -> list[str]:
    """Every value that `matrix.name` or `env.name` can take."""
    context, _, name = expression.partition("||")[0].strip().partition(".")
    if context == "env":
        return strings(env, name)
    if context != "matrix":
        return []
    key, *inner = name.split(".")
    rows = items(matrix, key) + [dig(row, key) for row in items(matrix, "include")[:_MAX_VALUES]]
    return [value for row in rows[:_MAX_VALUES] for value in strings(row, *inner)]


def _fill_in(text: str, matrix: Table, env: dict[str, str]) -> str:
    """Puts a value in place of each expression. One that is unknown becomes an unknown shell variable."""

    def first_value(match: re.Match[str]) -> str:
        values = _values(match[1], matrix, env)
        return values[0][:200] if values else "$UNKNOWN"

    return _EXPRESSION.sub(first_value, text, count=_MAX_VALUES)


def _gitlab_jobs(source: str, pipeline: Table) -> Iterator[CiJob]:
    defaults: Table = {key: pipeline[key] for key in ("image", "services", "before_script") if key in pipeline}
    defaults |= table(pipeline, "default")
    for name in list(pipeline)[:_MAX_JOBS]:
        written = dict(defaults)
        for parent in [*strings(pipeline, name, "extends")[:_MAX_VALUES], name]:
            written |= table(pipeline, parent)
        if name.startswith(".") or "script" not in written or "environment" in written:
            continue
        job = CiJob(source, env=variables(pipeline.get("variables")) | variables(written.get("variables")))
        job.add_image(string(written, "image") or string(written, "image", "name"))
        job.add_script("\n".join(strings(written, "before_script") + strings(written, "script")))
        for service in items(written, "services")[:_MAX_VALUES]:
            image = string(service, "name") or string(service)
            host = string(service, "alias") or image.partition(":")[0].replace("/", "-")
            job.containers.append(Container(host, image, job.env | variables(dig(service, "variables"))))
        yield job


def _travis_jobs(source: str, build: Table) -> Iterator[CiJob]:
    job = CiJob(source)
    for row in [build, *items(build, "matrix", "include"), *items(build, "jobs", "include")]:
        for key in ("python", "node_js", "go", "jdk"):
            job.add_versions(key, strings(row, key))
        job.add_versions("ruby", strings(row, "rvm"))
    phases = ("before_install", "install", "before_script", "script")
    job.add_script("\n".join(line for phase in phases for line in strings(build, phase)))
    job.containers = [Container(name, name) for name in strings(build, "services") if name not in ("docker", "xvfb")]
    yield job


def _circle_jobs(source: str, config: Table) -> Iterator[CiJob]:
    for written in table(config, "jobs").values():
        job = CiJob(source, env=variables(dig(written, "environment")))
        images = items(written, "docker")
        for main in images[:1]:
            job.add_image(string(main, "image"))
            job.env |= variables(dig(main, "environment"))
        for service in images[1:]:
            host = string(service, "name") or "localhost"
            job.containers.append(Container(host, string(service, "image"), variables(dig(service, "environment"))))
        for step in items(written, "steps"):
            job.add_script(string(step, "run") or string(step, "run", "command"))
        yield job
