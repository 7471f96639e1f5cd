"""Cargo's packages and workspaces."""

import re
import shlex

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder, string, strings, table
from brevi.rules.stacks.found import Way
from brevi.rules.stacks.shell import values_of
from brevi.rules.stacks.stack import FolderPlan
from brevi.rules.stacks.versions import between, dotted, parse_version, pinned_version

_TOOLCHAIN_FILES = ("rust-toolchain.toml", "rust-toolchain")
_NIGHTLY = "The project asks for nightly Rust, and brevi installs only stable releases; add it to the worker's rustup."
_NEIGHBOUR = re.compile(r"""path[ \t]*=[ \t]*["'](\.\.[^"'\n]*)""")
_OLDEST_FOR_EDITION = {"2021": (1, 56), "2024": (1, 85)}
_NEEDS_MORE_THAN_STABLE = re.compile(r"nightly|unstable|simd|bench|\$")


class Rust:
    """The stack of Cargo packages and workspaces."""

    name = "rust"
    manifests = r"Cargo\.toml"
    dependency_files = r"Cargo\.(?:toml|lock)|rust-toolchain(?:\.toml)?"
    other_files = manifests
    test_samples = ""
    suffixes: tuple[str, ...] = (".rs",)
    is_fallback = False

    def plan(self, folder: Folder, ci: list[CiJob]) -> FolderPlan | None:
        if not folder.has("Cargo.toml"):
            return None
        manifest = folder.toml("Cargo.toml")
        scopes = [" --workspace", ""] if "workspace" in manifest else [""]
        features = _features_in_ci(folder, ci, list(table(manifest, "features")))
        selections = [scopes[0] + features, *scopes]
        is_locked = folder.has("Cargo.lock")
        ways = [
            Way(
                setup=[f"cargo fetch{lock}"],
                tests=_tests(f"cargo test{lock} --no-fail-fast", selections),
                source=folder.full("Cargo.toml"),
            )
            for lock in ([" --locked", ""] if is_locked else [""])
        ]
        return FolderPlan(
            ways,
            tools={"rust": _version(folder), "cc": ""},  # rustc links with the C compiler
            members=strings(manifest, "workspace", "members"),
            uses=_NEIGHBOUR.findall(folder.text("Cargo.toml")),
            is_locked=is_locked,
            notes=[_NIGHTLY] if any("nightly" in folder.text(name) for name in _TOOLCHAIN_FILES) else [],
        )


def _tests(cargo: str, selections: list[str]) -> list[str]:
    # The last is for a crate that denies warnings, of which a newer compiler has more.
    return [*(cargo + selection for selection in selections), f"RUSTFLAGS=--cap-lints=warn {cargo}"]


def _features_in_ci(folder: Folder, ci: list[CiJob], declared: list[str]) -> str:
    """The flag that turns on the features that CI tests, so that their tests run too."""
    runs = [
        one.words for job in ci for one in job.commands_in(folder) if one.program == "cargo" and "test" in one.words
    ]
    stable = [name for name in declared if not _NEEDS_MORE_THAN_STABLE.search(name)]
    if stable == declared and any("--all-features" in words for words in runs):
        return " --all-features"
    named = {name for words in runs for value in values_of(words, "--features") for name in re.split("[ ,]", value)}
    chosen = [name for name in stable if name in named]
    return f" --features {shlex.quote(','.join(chosen))}" if chosen else ""


def _version(folder: Folder) -> str:
    for place in (folder, folder.top):
        for name in _TOOLCHAIN_FILES:
            if channel := parse_version(string(place.toml(name), "toolchain", "channel") or place.text(name)):
                return dotted(channel[:2])
    if pinned := pinned_version(folder, "rust"):
        return dotted(pinned[:2])
    manifest = folder.toml("Cargo.toml")
    package = table(manifest, "package") | table(manifest, "workspace", "package")
    oldest = parse_version(string(package, "rust-version"))[:2]
    return between(max(oldest, _OLDEST_FOR_EDITION.get(string(package, "edition"), ())), ())
