"""Ruby projects that Bundler sets up."""

import re

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder
from brevi.rules.stacks.found import Way
from brevi.rules.stacks.stack import FolderPlan
from brevi.rules.stacks.versions import between, ci_versions, dotted, first_number, pinned_version

_OLDEST = (2, 5)
_GEMFILE_RUBY = re.compile(r"""^ruby[ (]+["'](\d[\d.]*)""", re.MULTILINE)
_REQUIRED_RUBY = re.compile(r"required_ruby_version(.*)")
_NEIGHBOUR = re.compile(r"""path(?::| =>) *["'](\.\.[^"'\n]*)""")
_SYSTEM_GEMS = "env -u BUNDLE_PATH"  # while that is set, Bundler does not see the gems that Ruby has
_LOAD_TESTS = """ruby -Ilib -Itest -e 'Dir["test/**/{test_*,*_test}.rb"].sort.each { |file| require "./#{file}" }'"""


class Ruby:
    """The stack of projects with a Gemfile."""

    name = "ruby"
    manifests = "Gemfile"
    dependency_files = r"Gemfile(?:\.lock)?|[^/]*\.gemspec"
    other_files = "Rakefile"
    test_samples = ""
    suffixes: tuple[str, ...] = (".rb",)
    is_fallback = False

    def plan(self, folder: Folder, ci: list[CiJob]) -> FolderPlan | None:
        gemspecs = [name for name in folder.below() if name.endswith(".gemspec") and "/" not in name]
        declared = "\n".join(folder.text(name) for name in ["Gemfile", "Gemfile.lock", *gemspecs])
        tests = _tests(folder)
        if not tests or not folder.has("Gemfile"):
            return None  # a Gemfile with no tests is there for a web site or a release tool
        lints = ["bundle exec rubocop"] if folder.has(".rubocop.yml") and "rubocop" in declared else []
        way = Way(["bundle check || bundle install"], tests, lints, folder.full("Gemfile"))
        on_system = [f"{_SYSTEM_GEMS} {test}" for test in tests]
        return FolderPlan(
            [way, Way([f"{_SYSTEM_GEMS} bundle install --local"], on_system, [], way.source)],
            tools={"ruby": _version(folder, ci, declared), "cc": "", "make": ""},  # many gems compile an extension
            env={"BUNDLE_PATH": "vendor/bundle"},
            uses=_NEIGHBOUR.findall(declared),
            is_locked=folder.has("Gemfile.lock"),
        )


def _tests(folder: Folder) -> list[str]:
    tests = []
    has_specs = any(path.endswith("_spec.rb") for path in folder.below("spec"))
    has_tests = any(path.endswith(".rb") for path in folder.below("test"))
    if has_specs:
        tests.append("bundle exec rspec")
    if has_tests and folder.has("bin/rails"):
        tests.append("bundle exec ruby bin/rails test")
    if (has_specs or has_tests) and folder.has("Rakefile"):
        tests.append("bundle exec rake test")
    if has_tests:
        tests.append(f"bundle exec {_LOAD_TESTS}")
    return tests


def _version(folder: Folder, ci: list[CiJob], declared: str) -> str:
    if exact := _GEMFILE_RUBY.search(declared):
        return dotted(first_number(exact[1]))  # Bundler refuses any other
    if pinned := pinned_version(folder, "ruby"):
        return dotted(max(pinned[:2], _OLDEST))
    required = _REQUIRED_RUBY.search(declared)
    oldest = first_number(required[1])[:2] if required else ()
    tested = ci_versions(ci, "ruby", parts=2)
    return between(max(oldest, _OLDEST), tested[-1] if tested else ())
