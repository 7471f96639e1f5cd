"""Which version of a tool a repository asks for, in the form of `Recipe.tools`."""

import re

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder, dig, string, strings

Version = tuple[int, ...]

_MISE_FILES = ("mise.toml", ".mise.toml", ".config/mise.toml")
_OWN_FILES = {
    "python": (".python-version",),
    "node": (".nvmrc", ".node-version"),
    "go": (".go-version",),
    "ruby": (".ruby-version",),
    "java": (".java-version",),
    "bun": (".bun-version",),
}
VERSION_FILES = (".tool-versions", *_MISE_FILES, *(name for names in _OWN_FILES.values() for name in names))

_ASDF_NAMES = {"node": "nodejs", "go": "golang"}
_NODE_CODE_NAMES = {
    "argon": "4",
    "boron": "6",
    "carbon": "8",
    "dubnium": "10",
    "erbium": "12",
    "fermium": "14",
    "gallium": "16",
    "hydrogen": "18",
    "iron": "20",
    "jod": "22",
    "krypton": "24",
}
_NUMBER = r"\d{1,4}(?:\.\d{1,4}){0,2}"
_RELEASE = re.compile(
    rf"(?:v|go|[\^~]|(?:ruby|cpython|python|temurin|corretto|zulu|openjdk|oraclejdk)-?)?({_NUMBER})(?:\.[x*])*(?:[+_].*)?"
)


def parse_version(text: str) -> Version:
    """Empty for an alias such as `lts/*`, a pre-release, or another implementation such as PyPy."""
    text = _NODE_CODE_NAMES.get(text.lower().removeprefix("lts/"), text)
    match = _RELEASE.fullmatch(text.strip())
    return tuple(int(part) for part in match[1].split(".")) if match else ()


def first_number(text: str) -> Version:
    match = re.search(_NUMBER, text)
    return parse_version(match[0]) if match else ()


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def pinned_version(folder: Folder, tool: str) -> Version:
    """From a version manager's file in the folder, or else at the top."""
    for place in (folder, folder.top):
        for text in _pins(place, tool):
            if version := parse_version(text):
                return version
    return ()


def ci_versions(ci: list[CiJob], tool: str, *, parts: int) -> list[Version]:
    """The releases that CI uses, oldest first, each cut to `parts` numbers."""
    versions = {parse_version(text)[:parts] for job in ci for text in job.versions.get(tool, [])}
    return sorted(version for version in versions if len(version) == parts)


def between(oldest: Version, newest: Version) -> str:
    """A range that includes both ends, and every patch of the newest. Either end may be empty."""
    if newest:
        newest = max(newest, oldest[: len(newest)])
    if oldest == newest:
        return dotted(oldest)
    bounds = [f">={dotted(oldest)}"] if oldest else []
    if newest:
        bounds.append(f"<{dotted((*newest[:-1], newest[-1] + 1))}")
    return ",".join(bounds)


def _pins(folder: Folder, tool: str) -> list[str]:
    names = (tool, _ASDF_NAMES.get(tool, tool))
    pins = [word for name in _OWN_FILES.get(tool, ()) for line in _lines(folder, name) for word in line]
    pins += [word for line in _lines(folder, ".tool-versions") if line[0] in names for word in line[1:]]
    for file in _MISE_FILES:
        for name in names:
            written = dig(folder.toml(file), "tools", name)
            pins += [*strings(written), string(written, "version")]
    return pins


def _lines(folder: Folder, name: str) -> list[list[str]]:
    lines = [line.partition("#")[0].split() for line in folder.text(name).splitlines()]
    return [words for words in lines if words]
