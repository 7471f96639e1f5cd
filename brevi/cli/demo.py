"""brevi demo: a real run on a sample repository. Only the agent is scripted."""

import os
import sys
import tempfile
from pathlib import Path

import click

from brevi.cli.checkout import git, inspect_checkout
from brevi.cli.run import run_json_option, run_task
from brevi.cli.task_text import TaskText
from brevi.cli.watch import progress_screen
from brevi.protocol.errors import BreviError
from brevi.protocol.tasks import RunOrder
from brevi.system.home import find_home, make_home

TASK = TaskText(
    "Keep punctuation out of slugs",
    'slugify("Hello, World!") gives "hello,-world!". It should give "hello-world".',
)

SLUG = """\
def slugify(title):
    return title.lower().replace(" ", "-")
"""

TESTS = """\
import unittest

from slug import slugify


class SlugTest(unittest.TestCase):
    def test_accents(self):
        self.assertEqual(slugify("Café crème"), "café-crème")
"""

AGENT = """\
# Stands in for Claude Code or Codex. The prompt arrives on stdin.
# Like a hasty agent, it breaks accents, and notices only when brevi shows it the failing test.
if grep -q 'FAIL: test_accents'; then
    echo "I broke test_accents. Keeping the letters of every alphabet this time."
    cat >slug.py <<'END'
import re


def slugify(title):
    return re.sub(r"\\W+", "-", title.lower()).strip("-")
END
else
    echo "Turning all but a-z and 0-9 into dashes, and adding a test. That should do it."
    cat >slug.py <<'END'
import re


def slugify(title):
    return re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")
END
    cat >>test_slug.py <<'END'

    def test_punctuation(self):
        self.assertEqual(slugify("Hello, World!"), "hello-world")
END
fi
printf 'Keep punctuation out of slugs\\n\\nEach stretch of punctuation and spaces becomes one dash.\\n' >/out/summary.md
"""

FILES = {
    "slug.py": SLUG,
    "test_slug.py": TESTS,
    "agent.sh": AGENT,
    "brevi.toml": 'verify = "python3 -m unittest"\n',
    ".gitignore": "__pycache__/\n",
}


@click.command()
@run_json_option
def demo(as_json: bool) -> None:
    """Take a task in a small sample repository through to a verified branch.

    A script stands in for the agent, so no account is needed. Its first try breaks a test, and its second mends that.
    """
    repository = _make_sample()
    screen = progress_screen(as_json=as_json)
    screen.paragraph("", "A real run in the sandbox, with a script for an agent. Its first try will break a test.")
    screen.line(("Sample repository: ", "dim"), str(repository))
    screen.line()
    order = RunOrder(checkout=inspect_checkout(repository), agent="exec", agent_args=["sh agent.sh"])
    code = run_task(TASK, order, as_json=as_json)
    if code == 0:
        screen.paragraph("", '\nNow, in a repository of your own: `brevi doctor`, then `brevi run "a task"`.')
    sys.exit(code)


def _make_sample() -> Path:
    home = find_home()
    make_home(home)
    (home / "demos").mkdir(exist_ok=True)
    repository = Path(tempfile.mkdtemp(prefix="slug-", dir=home / "demos"))
    for name, content in FILES.items():
        (repository / name).write_text(content, encoding="utf-8")
    identity = ("-c", "user.name=brevi demo", "-c", "user.email=demo@brevi.invalid")
    for arguments in (("init", "--initial-branch=main"), ("add", "."), (*identity, "commit", "-m", "Add slugify")):
        # The user's own settings may sign commits or run hooks.
        done = git(repository, *arguments, GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
        if done.returncode:
            raise BreviError(f"git could not make {repository} ({done.stderr.strip()}); run `brevi doctor`.")
    return repository
