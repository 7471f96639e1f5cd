"""The last way to install: without the development tools that the tests do not use.

One linter, release tool or other package that can no longer be fetched would otherwise keep every test from running.
"""

import re
import shlex

from brevi.rules.stacks.folder import Folder, string, table
from brevi.rules.stacks.node.managers import LENIENT

_NOT_FOR_TESTS = re.compile(
    r"lint|prettier|^(?:xo|standard|semistandard|jshint|jscs|evalmd|tsd|np|aud|nsp|husky|coveralls|codecov|gh-pages)$"
    r"|release|changelog|changeset|commitizen|publish|size-limit|^(?:typedoc|jsdoc|documentation|vitepress|vuepress)"
    r"|karma|cypress|sauce|^(?:zuul|airtap|testling|phantomjs.*)$"
)
_FROM_ELSEWHERE = re.compile(r"git[+:@]|github:|https?:|[\w-]+/")
_NAME = re.compile(r"[\w@/.-]+")
# npm resolves even the packages that it is told to omit, so they must be out of the manifest while it runs.
_SAVE_MANIFEST = """saved=$(mktemp) && cp package.json "$saved" && trap 'cp "$saved" package.json; rm "$saved"' EXIT"""
# When npm names a development package that the registry lacks, an exact release is widened, and a range is left out.
_INSTALL_WHAT_EXISTS = (
    f"until said=$(npm install --no-package-lock {LENIENT} 2>&1); do "
    """printf '%s\\n' "$said"; """
    r"""gone=$(printf '%s' "$said" | sed -nE "s/.*(found for |404 .*')(@?[^@ ']+)@.*/\2/p" | head -n 1); """
    'key="devDependencies[${gone:-.}]"; range=$(npm pkg get "$key"); case $range in '
    r"""\"[0-9~]*) npm pkg set "$key=^$(echo "$range" | tr -d '"~')";; \"*) npm pkg delete "$key";; *) false;; """
    'esac || exit 1; echo "Trying again without $gone $range."; done'
)


def lean_install(folder: Folder, imported: list[str]) -> str:
    """`imported` is what the tests are known to load."""
    tools = table(folder.json("package.json"), "devDependencies")
    own_name = string(folder.json("package.json"), "name")
    is_linter = "lint" in own_name or "prettier" in own_name  # whose tests run the linter
    unwanted = [
        name
        for name in filter(_NAME.fullmatch, tools)
        if _FROM_ELSEWHERE.match(string(tools, name)) or (_NOT_FOR_TESTS.search(name) and not is_linter)
    ]
    keys = [f"devDependencies[{name}]" for name in unwanted if name not in imported]
    deletions = [f"npm pkg delete {shlex.join(keys)}"] if keys else []
    return " && ".join([_SAVE_MANIFEST, *deletions, _INSTALL_WHAT_EXISTS])
