"""Each CLI runs a command in the sandbox however it was installed. The layouts are rebuilt from the pinned packages."""

import os
import shutil
from pathlib import Path

import pytest

from brevi.protocol.settings.config import AgentConfig
from brevi_worker.agents.rehearsal import rehearse
from tests.worker.sandbox.bench import Bench, write_program

PACKAGES = Path(__file__).parents[2] / "agent_clis/node_modules"
CLAUDE = PACKAGES / "@anthropic-ai/claude-code/bin/claude.exe"
CODEX = next(PACKAGES.glob("@openai/codex-linux-*/vendor/*"))


def place(source, target):
    """Copy a file or a folder, by hard links where the disk allows."""
    target.parent.mkdir(parents=True, exist_ok=True)
    copy = os.link if source.stat().st_dev == target.parent.stat().st_dev else shutil.copy
    if source.is_dir():
        shutil.copytree(source, target, copy_function=copy)
    else:
        copy(source, target)
    return target


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path


def claude_installer(home):
    return link(home / ".local/bin/claude", place(CLAUDE, home / ".local/share/claude/versions/2.1.358"))


def claude_pnpm(home):
    program = "global/5/.pnpm/@anthropic-ai+claude-code@2.1.358/node_modules/@anthropic-ai/claude-code/bin/claude.exe"
    place(CLAUDE, home / "pnpm" / program)
    return write_program(home / "pnpm/claude", f'basedir=$(dirname "$0")\n"$basedir/{program}"   "$@"')


def codex_pnpm_store(home):
    """From version 11, pnpm keeps each package apart in its store, and links it to what it needs."""
    store = home / "pnpm/store/v11/links"
    platform = CODEX.parents[1]
    package = place(PACKAGES / "@openai/codex", store / "codex/node_modules/@openai/codex")
    link(package.with_name(platform.name), place(platform, store / "platform/node_modules/@openai/codex"))
    link(home / "pnpm/global/v11/1/node_modules/@openai/codex", package)
    start = """exec node "$basedir_abs"/'../global/v11/1/node_modules/@openai/codex/bin/codex.js' "$@\""""
    return write_program(home / "pnpm/bin/codex", f'basedir_abs=$(dirname "$0")\n{start}')


def codex_installer(home):
    standalone = home / ".codex/packages/standalone"
    current = link(standalone / "current", place(CODEX, standalone / "releases/0.177.4"))
    return link(home / ".local/bin/codex", current / "bin/codex")


def codex_homebrew(home):
    return link(home / "brew/bin/codex", place(CODEX, home / "brew/Caskroom/codex/0.177.4") / "bin/codex")


def codex_release_files(home):
    place(CODEX / "bin/codex-code-mode-host", home / "Downloads/codex-code-mode-host")
    return link(home / "bin/codex", place(CODEX / "bin/codex", home / "Downloads/codex-x86_64-unknown-linux-musl"))


def bench_with(program, tmp_path):
    return Bench(tmp_path, environ={"PATH": f"{program.parent}:{Path(shutil.which('node')).parent}:/usr/bin:/bin"})


@pytest.mark.parametrize(
    "install", [claude_installer, claude_pnpm, codex_pnpm_store, codex_installer, codex_homebrew, codex_release_files]
)
async def test_it_runs_a_command_and_sees_nothing_that_lies_beside_it(tmp_path, home, install):
    program = install(home)
    for name in (".codex/auth.json", "Downloads/codex-token.sh", "pnpm/deploy"):
        write_program(home / name, "echo a-secret")
    bench = bench_with(program, tmp_path)
    assert await rehearse(bench.sandboxes, AgentConfig(command=program.name)) is None
    found = await bench.sh(f"find {home} -name auth.json -o -name codex-token.sh -o -name deploy", programs=[program])
    assert found == ""


async def test_a_codex_that_starts_but_cannot_run_commands_is_found_out(tmp_path, home):
    bench = bench_with(place(CODEX / "bin/codex", home / "bin/codex"), tmp_path)
    assert "codex-code-mode-host" in await rehearse(bench.sandboxes, AgentConfig(command="codex"))
