"""Waits for a test runner to be imported, and only then loads the hook for it.

Every Python process of a check runs this file, so it imports nothing that is not already loaded.

The hooks are the package `_brevi_hooks`. Its code has file names in angle brackets, which coverage tools take
for generated code: otherwise the hooks would count towards the repository's coverage threshold.
"""
# ruff: noqa: PTH123

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

PACKAGE = "_brevi_hooks"
FOLDER = "/run/brevi/hooks/python"
# A module, and the hook whose `install` is given that module once it has been imported.
HOOKS = {"_pytest.config": "pytest_hook", "unittest": "unittest_hook", "tox": "launchers", "nox": "launchers"}


class Importer:
    """Loads the hooks' own modules, and notices the runners'."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name.startswith(PACKAGE + "."):
            return type(sys.__spec__)(name, self)  # type: ignore[arg-type]
        if name not in HOOKS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = NoticingLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None

    def create_module(self, spec: "ModuleSpec") -> None:
        """Asks for an ordinary module."""

    def exec_module(self, module: "ModuleType") -> None:
        name = module.__name__.rpartition(".")[2]
        with open(f"{FOLDER}/{name}.py", "rb") as source:
            code = compile(source.read(), f"<brevi {name}>", "exec")
        exec(code, vars(module))


class NoticingLoader:
    """Stands in for a runner's own loader until the runner is loaded."""

    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = self._loader
        module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        install_hook(module)


def install_hook(module: "ModuleType") -> None:
    try:
        __import__(f"{PACKAGE}.{HOOKS[module.__name__]}", fromlist=["install"]).install(module)
    except Exception:  # noqa: BLE001 (a runner that the hook does not understand must still run)
        return


if "BREVI_REPORT_FOLDER" in os.environ:
    package = type(sys)(PACKAGE)
    package.__path__ = []
    sys.modules[PACKAGE] = package
    sys.meta_path.insert(0, Importer())
    for loaded in HOOKS.keys() & sys.modules.keys():
        install_hook(sys.modules[loaded])
