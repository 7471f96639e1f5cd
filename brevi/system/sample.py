"""The sample repository of `brevi demo` and the dashboard. Its run is real; only the agent is scripted."""

import os
import subprocess
import tempfile
from pathlib import Path

from brevi.protocol.errors import BreviError, InvalidError
from brevi.protocol.settings.config import Recipe
from brevi.protocol.v1.tasks import Checkout, RunOrder
from brevi.system.home import make_home

TITLE = "Keep punctuation out of slugs"
DESCRIPTION = 'slugify("Hello, World!") gives "hello,-world!". It should give "hello-world".'
CHECK = "python3 -m unittest"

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
if grep -q test_accents; then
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
    "brevi.toml": f'verify = "{CHECK}"\n',
    ".gitignore": "__pycache__/\n",
}


def make_sample(home: Path) -> RunOrder:
    """A new copy of the repository, and the order that runs the scripted agent in it."""
    make_home(home)
    (home / "demos").mkdir(exist_ok=True)
    repository = Path(tempfile.mkdtemp(prefix="slug-", dir=home / "demos")).resolve()
    for name, content in FILES.items():
        (repository / name).write_text(content, encoding="utf-8")
    _git(repository, "init", "--initial-branch=main")
    _git(repository, "config", "commit.gpgsign", "false")  # or a first look at brevi would need an unlocked key
    _git(repository, "add", ".")
    _git(repository, "-c", "user.name=brevi demo", "-c", "user.email=demo@brevi.invalid", "commit", "-m", "Add slugify")
    commit = _git(repository, "rev-parse", "HEAD")
    checkout = Checkout(path=str(repository), commit=commit, branch="main", recipe=Recipe(verify=[CHECK]))
    return RunOrder(checkout=checkout, agent="exec", agent_args=["sh agent.sh"])


def _git(repository: Path, *arguments: str) -> str:
    """Run git without the user's own settings, which may sign commits or run hooks."""
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        done = subprocess.run(["git", *arguments], cwd=repository, env=environment, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise InvalidError("git is not installed; install it with `sudo apt-get install git`.") from error
    if done.returncode:
        raise BreviError(f"git could not make {repository} ({done.stderr.strip()}); run `brevi doctor`.")
    return done.stdout.strip()
