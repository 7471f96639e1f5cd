"""Check machinery: what the checks' commands name, directly or through the base's scripts, manifests and Makefiles."""

import fnmatch
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from brevi.rules.stacks.make import C_SUFFIXES
from brevi_worker.proof.change import manifests, paths
from brevi_worker.proof.change.files import Files

MAX_DEPTH = 10

# A tool finds such files by itself, at any depth.
_MAKEFILES = r"(GNUm|M|m)akefile(\.\w+)?|.*\.(mk|mak|make)"
_CMAKE_FILES = r"CMakeLists\.txt|.*\.cmake|CMakePresets\.json"
_FILES_OF_TOOLS = {
    "make": _MAKEFILES,
    "gmake": _MAKEFILES,
    "cmake": _CMAKE_FILES,
    "ctest": _CMAKE_FILES,
    "meson": r"meson\.build",
    "just": r"\.?[Jj]ustfile|.*\.just",
    "task": r"Taskfile(\.\w+)?\.ya?ml",
    "rake": r"Rakefile|.*\.rake",
    "tox": r"tox\.(ini|toml)",
    "nox": r"noxfile\.py",
}
_COMMAND_END = re.compile(r"[;&|()`\n]")
_WORD = re.compile(r"[\w./*:@+-]+")
_INTERPRETER = re.compile(
    r"(.*/)?(\.|source|exec|(ba|da|z|k)?sh|python[\d.]*|py|node|tsx|ts-node|deno|bun|ruby|perl|php|run|shell)",
    re.IGNORECASE,
)
_BEFORE_A_PROGRAM = re.compile(r"if|then|else|do|while|env|time|nice|timeout|\d+[smh]?|xvfb-run|-.*")
_SETTINGS_OPTION = re.compile(r"-?include|sinclude|--(config|config-file|rcfile|file|makefile|opts)")
_CODE_OPTION = re.compile(r"-r|--(require|import|loader|setup\w*)")
_CODE_SETTING = re.compile(r"\b(?:setupFiles\w*|globalSetup|testRunner|testEnvironment|require)\W+([^\]\n)]+)")
_ASSIGNMENT = re.compile(r"(?m)^(?:export )?(\w+) *[:?]?= *['\"]?([\w./ -]{1,200}?)['\"]? *$")  # of a plain value
_SCRIPT_SUFFIXES = (".sh", ".bash")
_SUFFIXES_LEFT_OUT = ("", ".js", ".cjs", ".mjs", ".ts")


@dataclass
class Machinery:
    """The files that run the checks, by paths from the top. One need not exist on the base, as a change can add it."""

    files: set[str] = field(default_factory=set)
    # Programs that a check runs, and whose names do not say whether they do the checking or are the thing checked.
    programs: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)  # every word of every command that was reached

    def runs_script(self, name: str) -> bool:
        """Whether a check may start this script of a package.json."""
        names = {name, name.removeprefix("pre"), name.removeprefix("post")}
        patterns = (word for word in self.words if ":" in word and "*" in word)  # as in `run-s test:*`
        return bool(names & self.words) or any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


async def find_machinery(files: Files, commands: Sequence[str]) -> Machinery:
    """Follow the commands through the files that they name.

    Only the base's text is read: the change has no say in what counts.
    """
    search = _Search(files)
    for command in commands:
        search.scan(command, "")
    for _ in range(MAX_DEPTH):
        if not await search.follow():
            break
    return search.found


class _Search:
    """A reading of shell that is loose on purpose, so that it serves for Makefiles and other scripts too."""

    def __init__(self, files: Files) -> None:
        self.found = Machinery()
        self._files = files
        self._known = files.in_base.keys() | files.changed.keys()
        self._folders = {""}  # where a command may run
        self._followed: set[str] = set()
        self._tools: set[str] = set()
        self._settings = [path for path in files.in_base if "/" not in path and paths.is_settings(path)]
        self._manifests = [path for path in files.in_base if posixpath.basename(path) == "package.json"]

    async def follow(self) -> bool:
        """Scans what was found and is not yet scanned. Returns whether there was any."""
        before = len(self._followed)
        self._add_files_of_tools()
        found = {*self.found.files, *self.found.programs, *self._settings}
        waiting = sorted((found & self._files.in_base.keys()) - self._followed)
        self._followed.update(waiting)
        await self._files.load(self._files.in_base[path] for path in waiting)
        for path in waiting:
            self._scan_file(path)
        if self.found.words & {"npm", "pnpm", "yarn", "bun", "--run"}:
            await self._follow_scripts()
        return len(self._followed) > before

    def scan(self, text: str, origin: str) -> None:
        """`origin` is the file that holds `text`."""
        for command in _COMMAND_END.split(_plain(text)):
            words = [word.lstrip("@+") for word in _WORD.findall(command)]
            self.found.words.update(words)
            is_program = True
            for previous, word in zip(["", *words], words, strict=False):
                self._see(word, previous, origin, is_program=is_program)
                goes_on = is_program and _BEFORE_A_PROGRAM.fullmatch(word)
                is_program = bool(goes_on or _INTERPRETER.fullmatch(word))

    def _see(self, word: str, previous: str, origin: str, *, is_program: bool) -> None:
        if previous in ("cd", "pushd", "-C", "--directory", "--prefix"):
            self._folders.add(posixpath.normpath(word))
        names = _module_files(word) if previous in ("-m", "-p") else [word.removeprefix("-")]
        is_code = is_program or previous in ("-m", "-p") or _CODE_OPTION.fullmatch(previous)
        for path in self._resolve(names, origin):
            if _SETTINGS_OPTION.fullmatch(previous) or (previous in ("-f", "-c") and self._takes_settings(path)):
                self.found.files.add(path)
            elif is_code or path.endswith(_SCRIPT_SUFFIXES):
                self._add_program(path, origin)

    def _takes_settings(self, path: str) -> bool:
        """`-f` and `-c` mean other things to `test`, `rm` and a compiler."""
        return path.endswith((".ini", ".cfg", ".toml", ".mk")) or "config" in path or "make" in path.lower()

    def _add_program(self, path: str, origin: str) -> None:
        if paths.is_named_as_a_check(path) or paths.is_test_file(path):
            self.found.files.add(path)
        elif path.endswith(C_SUFFIXES):
            return  # it starts a line in a build file's list of sources, and cannot be run
        elif not paths.is_test_file(origin):  # what a test runs is the thing checked
            self.found.programs.add(path)

    def _resolve(self, names: Iterable[str], origin: str) -> set[str]:
        found: set[str] = set()
        for name in names:
            for folder in (*self._folders, posixpath.dirname(origin)):
                # What stood before a leading slash was a variable, such as the script's own folder.
                path = posixpath.normpath(posixpath.join(folder, name.removeprefix("/workspace").lstrip("/")))
                found.update(path + suffix for suffix in _SUFFIXES_LEFT_OUT if path + suffix in self._known)
        return found

    def _scan_file(self, path: str) -> None:
        blob = self._files.in_base[path]
        text = self._files.text(blob)
        if blob.mode == "120000":  # a link, whose text is its target
            self.found.files |= self._resolve([text], path)
        if path not in self._settings or path in self.found.files:
            self.scan(text, path)
        if paths.is_settings(path):
            self._add_code_in_settings(text, path)

    def _add_code_in_settings(self, text: str, origin: str) -> None:
        for listed in _CODE_SETTING.findall(text):
            self.found.programs |= self._resolve(_WORD.findall(listed), origin) - self.found.files

    def _add_files_of_tools(self) -> None:
        for tool in (self.found.words & _FILES_OF_TOOLS.keys()) - self._tools:
            self._tools.add(tool)
            pattern = re.compile(_FILES_OF_TOOLS[tool])
            self.found.files.update(path for path in self._known if pattern.fullmatch(posixpath.basename(path)))

    async def _follow_scripts(self) -> None:
        await self._files.load(self._files.in_base[path] for path in self._manifests)
        for path in self._manifests:
            for name, command in manifests.scripts_of(self._files.text(self._files.in_base[path])).items():
                if f"{path}:{name}" not in self._followed and self.found.runs_script(name):
                    self._followed.add(f"{path}:{name}")
                    self.scan(command, path)


def _plain(text: str) -> str:
    """With plain variables filled in, and without comments, other variables and assignments.

    They would hide the word that is the program.
    """
    text = re.sub(r"(?m)^[ \t]*#.*", "", text).replace("\\\n", " ")
    values = dict(_ASSIGNMENT.findall(text))
    text = re.sub(r"\$[({]?(\w+)[)}]?", lambda use: values.get(use[1], use[0]), text)
    text = re.sub(r"\$[({]?(MAKE)[)}]?", "make", text)
    text = re.sub(r"\$[({]?(PYTHON|PY|NODE|SHELL|BASH)\w*[)}]?", r"\1", text)
    text = re.sub(r"\$\([^()\n]{0,200}\)(?=\"?/)|\$\{\w+\}|\$\w+", "", text)
    return re.sub(r"(?<![\w-])[A-Z_][A-Z0-9_]*=(?![\w./-]{0,200}\.sh\b)\S*", "", text)


def _module_files(module: str) -> Iterator[str]:
    """What `python -m` runs. A file in the working folder wins even over an installed module."""
    path = module.replace(".", "/")
    yield from (f"{path}.py", f"{path}/__main__.py")
    if module in ("pytest", "unittest"):
        yield f"{path}/__init__.py"
