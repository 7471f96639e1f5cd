"""Which files define what a forge's CI runs.

Most are known by their names. The rest are found by following what those include, and any links on the way.
Scripts that a job merely runs are not definitions: CI runs the change's code and tests in any case.
"""

import glob
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from fnmatch import translate
from pathlib import PurePosixPath

from brevi_worker.git.repository import Repository
from brevi_worker.git.versions import LINK, Version, in_batches, list_tree, measure_files

MAX_DEFINITION_BYTES = 2**20
MAX_DEPTH = 20  # of includes within includes, and links to links

_FOLDERS = (
    r"\.(github|gitea|forgejo)/(workflows|actions)",
    r"\.gitlab/ci|\.gitlab-ci(\.d)?",
    r"\.?buildkite|\.circleci|\.woodpecker|\.crow|\.ci|\.jenkins|\.teamcity|\.tekton|\.semaphore|\.harness",
    r"\.azure-pipelines|\.azuredevops/pipelines|\.pipelines|\.builds|\.cirrus|\.?zuul\.d|bamboo-specs|\.rwx",
    r"\.depot/(workflows|actions)|\.tangled/workflows|\.eas/workflows|\.codecatalyst/workflows",
)
_TOP_LEVEL_FILES = (
    r"\.(github|gitea|forgejo|gitlab)",  # as a link or a submodule, it stands for the whole folder
    r"\.(travis|woodpecker|crow|build|vela|prow)\.ya?ml",
    r"\.(drone|cirrus)\.(ya?ml|star|starlark|script|jsonnet)",
    r"\.?(appveyor|zuul|bitbucket-pipelines|bitrise|codemagic|codefresh)\.ya?ml",
    r"buildkite\.(ya?ml|json)",
)
_FILES_ANYWHERE = (
    r"action\.ya?ml",  # a local action may live in any folder
    r"[^/]*\.gitlab-ci\.ya?ml",
    r"\.?(azure-pipelines|vsts-ci|buildspec|cloudbuild)([._-][^/]*)?\.(ya?ml|json)",
    r"Jenkinsfile([._-][^/]*)?(?<!\.md)|[^/]*\.jenkinsfile",
)
_CI_FILE = re.compile(
    rf"({'|'.join(_FOLDERS)})(/.*)?|{'|'.join(_TOP_LEVEL_FILES)}|(.*/)?({'|'.join(_FILES_ANYWHERE)})",
    re.IGNORECASE | re.DOTALL,
)

# Workflows of the GitHub kind can include only other workflows and actions, which their names give away.
_INCLUDES_NOTHING = re.compile(r"\.(github|gitea|forgejo)/workflows/.*|(.*/)?action\.ya?ml", re.DOTALL)
_KEY = re.compile(r"[\s-]*([\w.-]+):")
_KEYS_OF_PLAIN_FILES = ("changes", "exists", "paths", "files", "exclude")
# A value that is nothing but a YAML file's path, as under GitLab's `include` and Azure's `template`.
_YAML_VALUE = re.compile(r"""(?:^|[-:] |[\[,"'])\s*([^\s"',\[\]]+\.ya?ml)(?:@\w+)?\s*(?=$|["',\]}#])""")
# Jenkins' and Starlark's `load`, and Buildkite's `pipeline upload`.
_LOADED = re.compile(r"""\b(?:load|readTrusted|pipeline upload)[\s("']+([^\s"',)]+)""")
_VARIABLE = re.compile(r"\$\{\{.*?\}\}|\$\[\[.*?\]\]|\$\{\w+\}|\$\(\w+\)|\$\w+")


def is_ci_file(path: str) -> bool:
    """Whether the path alone shows that the file defines CI."""
    return _CI_FILE.fullmatch(path) is not None


async def find_ci_files(repo: Repository, commit: str, paths: Iterable[str]) -> set[str]:
    """Those of `paths` that define CI at `commit`, or would if they existed there."""
    patterns: set[str] = set()
    read: set[str] = set()
    unread = list((await list_tree(repo, commit, only=is_ci_file)).values())
    for _ in range(MAX_DEPTH):
        read.update(version.path for version in unread)
        new_patterns = await _references(repo, unread) - patterns
        if not new_patterns:
            break
        patterns |= new_patterns
        included = await list_tree(repo, commit, only=_compile(new_patterns).match)
        unread = [version for path, version in included.items() if path not in read]
    referenced = _compile(patterns)
    return {path for path in paths if is_ci_file(path) or referenced.match(path)}


def _compile(patterns: set[str]) -> re.Pattern[str]:
    """It also matches a file within a match, and a link that stands where a match has a folder."""
    globs = patterns | {f"{pattern}/*" for pattern in patterns}
    folders = {str(folder) for pattern in patterns for folder in PurePosixPath(pattern).parents}
    choices = [*map(translate, globs), *(rf"{re.escape(folder)}\Z" for folder in folders)]
    return re.compile("|".join(choices) or "(?!)")


async def _references(repo: Repository, versions: list[Version]) -> set[str]:
    """Patterns for the files that `versions` link to or include."""
    includers = [version for version in versions if not _INCLUDES_NOTHING.fullmatch(version.path)]
    sizes = await measure_files(repo, includers)
    readable = {version: size for version, size in sizes.items() if size <= MAX_DEFINITION_BYTES}
    links = [version for version in versions if version.mode == LINK]
    patterns: set[str] = set()
    for batch in [links, *in_batches(readable)]:
        contents = await repo.read_blobs({version.id for version in batch})
        for version in batch:
            patterns.update(_patterns_in(version, os.fsdecode(contents[version.id])))
    return patterns


def _patterns_in(version: Version, text: str) -> Iterator[str]:
    folder = posixpath.dirname(version.path)
    if version.mode == LINK:
        target = posixpath.normpath(posixpath.join(folder, text))
        yield "*" if target == "." else glob.escape(target)
        return
    for name in included_names(text):
        # GitLab counts from the top of the repository, and Azure from the including file.
        yield posixpath.normpath(name.lstrip("/"))
        yield posixpath.normpath(posixpath.join(folder, name))


def included_names(text: str) -> Iterator[str]:
    """The paths that a definition seems to include, with `*` for each variable. It errs towards too many."""
    key = ""
    for line in _VARIABLE.sub("*", text).replace("**/", "*").splitlines():
        if line.lstrip().startswith("#"):
            continue
        if match := _KEY.match(line):
            key = match[1]
        if key not in _KEYS_OF_PLAIN_FILES:
            yield from _YAML_VALUE.findall(line)
        yield from (name for name in _LOADED.findall(line) if "." in name)
