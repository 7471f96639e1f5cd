"""Go modules."""

import re

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder
from brevi.rules.stacks.found import Way
from brevi.rules.stacks.stack import FolderPlan
from brevi.rules.stacks.versions import between, first_number, pinned_version

_LANGUAGE = re.compile(r"^go[ \t]+(\S+)", re.MULTILINE)
_NEIGHBOUR = re.compile(r"=>[ \t]*(\.\.\S*)")
_NEEDS_C = re.compile(r"mattn/go-sqlite3|confluent-kafka-go")


class Go:
    """The stack of Go modules."""

    name = "go"
    manifests = r"go\.mod"
    dependency_files = r"go\.(?:mod|sum|work|work\.sum)"
    other_files = manifests
    test_samples = ""
    suffixes: tuple[str, ...] = (".go",)
    is_fallback = False

    def plan(self, folder: Folder, ci: list[CiJob]) -> FolderPlan | None:
        if not folder.has("go.mod"):
            return _before_modules(folder)
        module = folder.text("go.mod")
        language = _LANGUAGE.search(module)
        # Go keeps old code working, so any later release will do.
        oldest = max(first_number(language[1]) if language else (), pinned_version(folder, "go")[:2])
        tools = {"go": between(oldest, ())}
        if _NEEDS_C.search(module) or any(path.endswith(".c") for path in folder.below()):
            tools["cc"] = ""
        setup = [] if folder.has("vendor/modules.txt") else ["go mod download"]
        # `go test` runs part of `go vet`, and a newer vet would stop an old package's tests from running at all.
        way = Way(setup, ["go test -vet=off ./..."], ["go vet ./..."], folder.full("go.mod"))
        uses = [".."] if folder.top.has("go.work") else _NEIGHBOUR.findall(module)
        return FolderPlan([way], tools, uses=uses)


def _before_modules(folder: Folder) -> FolderPlan | None:
    tests = [name for name in folder.below() if name.endswith("_test.go") and "/" not in name]
    if not tests:
        return None
    return FolderPlan([Way([], ["GO111MODULE=off go test -vet=off ./..."], source=tests[0])], {"go": ""})
