"""The seam between detection and a language."""

from dataclasses import dataclass, field
from typing import Protocol

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder
from brevi.rules.stacks.found import Way


@dataclass(frozen=True)
class FolderPlan:
    """What a stack makes of one folder. Its commands run in that folder."""

    ways: list[Way]  # the best first
    tools: dict[str, str]  # every tool that the commands need
    programs: str = ""  # a folder in the project to put on PATH
    env: dict[str, str] = field(default_factory=dict)
    members: list[str] = field(default_factory=list)  # patterns for the sub-folders that its checks already cover
    uses: list[str] = field(default_factory=list)  # paths outside the folder that it depends on, such as "../shared"
    is_locked: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def has_tests(self) -> bool:
        return any(way.tests for way in self.ways)


class Stack(Protocol):
    """Patterns are regular expressions that match a whole path, from the project's folder."""

    name: str
    manifests: str  # a pattern for the files that make their folder a project
    dependency_files: str  # a pattern for the files that decide what set-up installs
    other_files: str  # a pattern for whatever else `plan` reads
    test_samples: str  # a pattern for test files, of which a few are read; empty for none
    suffixes: tuple[str, ...]  # of its source files
    is_fallback: bool  # whether its manifest is as likely to be a part of another language's project

    def plan(self, folder: Folder, ci: list[CiJob]) -> FolderPlan | None:
        """None if the folder holds no such project. It never raises, whatever the files hold.

        It is asked about each folder with one of its manifests, and about the top if most sources are its own.
        """
