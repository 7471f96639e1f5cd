"""What is particular to each tool: its packages, how to ask its version, and the variables that it needs."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from brevi_worker.sandbox.spec import HOME

_GEMS = f"{HOME}/.gem/brevi"
_PYTHON_VERSION = "import ensurepip, platform, ssl; print(platform.python_version())"  # Debian packages ensurepip apart


@dataclass(frozen=True, kw_only=True)
class Tool:
    """In the variables' values, `{prefix}` is the install's folder inside, and `{series}` is as in "3.12"."""

    name: str
    program: str  # the worker has no copy unless this is on its PATH
    probe: str  # a shell command that prints the version, and fails if the copy is not fit for use
    locate: str = ""  # one that prints the path of the real program, behind any version manager's shim
    packages: tuple[str, ...]  # on conda-forge, all at one version; their programs go on PATH
    companions: tuple[str, ...] = ()  # further packages for PATH, at any version
    from_npm: bool = False  # then `packages` are npm's, and each has some of the versions
    with_dependencies: bool = True  # not where they are only what `needs` provides
    needs: tuple[str, ...] = ()  # tools that it cannot work without
    usual: str = ""  # the series to prefer where several would do; by default the newest
    series_length: int = 1  # how many of a version's numbers name a series of compatible releases
    oldest_node: Mapping[int, str] = field(default_factory=dict)  # from each of its major versions on, in order
    adjust: Callable[[Path], None] | None = None  # mends a new install from conda-forge, given its folder
    more_path: tuple[str, ...] = ()  # further folders for PATH
    env: Mapping[str, str] = field(default_factory=dict)
    env_if_installed: Mapping[str, str] = field(default_factory=dict)
    env_if_installed_with_cc: Mapping[str, str] = field(default_factory=dict)  # and there is a C compiler
    # These stop it from downloading the version that the repository's files name. They are left out when the
    # version provided is too old, since that download is then the only hope.
    env_if_recent: Mapping[str, str] = field(default_factory=dict)


def tool_named(name: str) -> Tool:
    """A name that is not in the catalog is that of a conda-forge package."""
    program = shlex.quote(name)
    probe = f"{program} --version 2>&1 || [ $? -lt 126 ]"  # from 126 up, it did not start
    return _CATALOG.get(name) or Tool(name=name, program=name, probe=probe, packages=(name,))


def _adjust_ruby(prefix: Path) -> None:
    """conda-forge's Ruby keeps gems in its own folder, and builds them with compilers that only conda has."""
    (prefix / "etc/gemrc").unlink(missing_ok=True)
    for settings in prefix.glob("lib/ruby/*/*/rbconfig.rb"):
        settings.write_bytes(re.sub(rb'= "[^" ]*-conda\w*-linux-gnu-', b'= "', settings.read_bytes()))


def _adjust_java(prefix: Path) -> None:
    """Early releases fill the whole folder with the JDK, where later ones keep it in lib/jvm."""
    if not (prefix / "lib/jvm").exists():
        (prefix / "lib/jvm").symlink_to("..")


_TOOLS = [
    Tool(
        name="python",
        program="python3",
        probe=f"python3 -c '{_PYTHON_VERSION}'",
        locate="python3 -c 'import sys; print(sys.executable)'",
        packages=("python",),
        companions=("pip",),
        usual="3.12",  # the newest series often lacks wheels
        series_length=2,
        env_if_recent={"UV_PYTHON": "{series}"},
    ),
    Tool(
        name="node",
        program="node",
        probe="node --version && command -v npm",
        locate="node -p process.execPath",
        packages=("nodejs",),
        usual="22",
    ),
    Tool(
        name="go",
        program="go",
        probe="GOTOOLCHAIN=local go version",
        locate='echo "$(GOTOOLCHAIN=local go env GOROOT)/bin/go"',
        packages=("go",),
        series_length=2,
        # Go's own builds turn cgo on where there is a C compiler. conda-forge's do not look, and name conda's.
        env_if_installed={"CGO_ENABLED": "0"},
        env_if_installed_with_cc={"CGO_ENABLED": "1", "CC": "cc", "CXX": "c++"},
        env_if_recent={"GOTOOLCHAIN": "local"},
    ),
    Tool(
        name="rust",
        program="cargo",
        probe="rustc --version && cargo --version",
        locate='echo "$(rustc --print sysroot)/bin/rustc"',
        packages=("rust",),
        needs=("cc",),  # to link
        series_length=2,
    ),
    Tool(
        name="java",
        program="javac",
        probe="javac -version 2>&1",
        packages=("openjdk",),
        usual="21",
        adjust=_adjust_java,
        env_if_installed={"JAVA_HOME": "{prefix}/lib/jvm"},
    ),
    Tool(
        name="ruby",
        program="ruby",
        probe="ruby --version && command -v bundle",
        locate="ruby -e 'puts RbConfig.ruby'",
        packages=("ruby",),
        usual="3.3",
        series_length=2,
        adjust=_adjust_ruby,
        env={"GEM_HOME": _GEMS},  # its own folder of gems is read-only
        more_path=(f"{_GEMS}/bin",),
    ),
    Tool(
        name="cmake",
        program="cmake",
        probe="cmake --version",
        packages=("cmake",),
        needs=("make",),
        usual="3",  # CMake 4 refuses projects that were written for 3.4 or earlier
    ),
    Tool(name="make", program="make", probe="make --version", packages=("make",)),
    Tool(
        name="autotools",
        program="autoreconf",
        probe="autoconf --version && command -v automake && command -v libtoolize",
        packages=("autoconf",),
        companions=("automake", "libtool", "m4", "pkg-config"),  # in one install, where aclocal finds all their macros
        needs=("make",),
    ),
    Tool(
        name="cc",
        program="cc",
        probe="gcc -dumpfullversion -dumpversion && g++ --version && command -v c++",
        packages=("gcc", "gxx"),
        companions=("binutils",),
        usual="13",  # GCC 14 made errors of several warnings that old C code sets off
    ),
    Tool(
        name="maven",
        program="mvn",
        probe="mvn --batch-mode --version",
        packages=("maven",),
        with_dependencies=False,
        needs=("java",),
        usual="3",
    ),
    Tool(
        name="gradle",
        program="gradle",
        probe="gradle --version | grep '^Gradle '",
        packages=("gradle",),
        with_dependencies=False,
        needs=("java",),
        usual="8",
    ),
    Tool(name="uv", program="uv", probe="uv --version", packages=("uv",), series_length=2),
    Tool(
        name="poetry",
        program="poetry",
        probe="poetry --version",
        packages=("poetry",),
        needs=("python",),
        env={"POETRY_VIRTUALENVS_PREFER_ACTIVE_PYTHON": "true"},  # or Poetry 1 takes the Python that it runs on
    ),
    Tool(name="npm", program="npm", probe="npm --version", packages=("npm",), from_npm=True, needs=("node",)),
    Tool(
        name="pnpm",
        program="pnpm",
        probe="pnpm --version",
        packages=("pnpm",),
        from_npm=True,
        needs=("node",),
        usual="10",
        oldest_node={9: "18.12", 11: "22.13"},
        # It would look for the version in `packageManager` in the registry that has already been asked.
        env={
            "npm_config_manage_package_manager_versions": "false",
            "npm_config_package_manager_strict": "false",
            "pnpm_config_pm_on_fail": "ignore",
        },
    ),
    Tool(
        name="yarn",
        program="yarn",
        probe="yarn --version",
        packages=("yarn", "@yarnpkg/cli-dist"),  # classic, and 2 onwards
        from_npm=True,
        needs=("node",),
        usual="1",
        oldest_node={4: "18.12"},
    ),
    Tool(name="bun", program="bun", probe="bun --version", packages=("bun",)),
    Tool(
        name="postgresql",
        program="postgres",
        probe="postgres --version && command -v initdb && command -v psql",
        packages=("postgresql",),
    ),
    Tool(
        name="redis",
        program="redis-server",
        probe="redis-server --version && command -v redis-cli",
        packages=("redis-server",),
    ),
]
_CATALOG = {tool.name: tool for tool in _TOOLS}
