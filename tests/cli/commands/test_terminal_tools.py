"""`brevi run` uses the tools of the terminal that it was typed in, whichever terminal started the host."""

import shutil

from tests.harness import Host
from tests.repos import make_repo


def path_with_checker(home, path, like):
    """A PATH on which `checker` is a copy of this program."""
    folder = home / f"bin-{like}"
    folder.mkdir()
    shutil.copy(shutil.which(like), folder / "checker")
    return f"{folder}:{path}"


def test_a_run_is_verified_with_its_own_terminals_tools(brevi):
    brevi.cwd = make_repo(brevi.home / "project")
    first = path_with_checker(brevi.home, brevi.env["PATH"], like="false")
    brevi.env["PATH"] = path_with_checker(brevi.home, brevi.env["PATH"], like="true")
    with Host(brevi.home, env={"PATH": first}):
        run = brevi.json("run", "Add a file", "--exec", "touch new.txt", "--verify", "checker")
    assert run["proof"]["status"] == "green"
