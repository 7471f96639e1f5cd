"""All the registries that the worker is set to use."""

from collections.abc import Mapping
from dataclasses import dataclass

from brevi_worker.registries.npm import read_npm_registries
from brevi_worker.registries.pip import read_pip_indexes
from brevi_worker.registries.public import without_public
from brevi_worker.registries.registry import Registry
from brevi_worker.registries.uv import read_uv_indexes


@dataclass(frozen=True)
class Registries:
    """What each tool is to use in a sandbox. In `pip` and `uv`, a default index comes last."""

    pip: list[Registry]
    uv: list[Registry]
    npm: list[Registry]
    is_pip_set: bool  # or else it borrows from uv

    @property
    def all(self) -> list[Registry]:
        return [*self.pip, *self.uv, *self.npm]

    @property
    def identity(self) -> list[tuple[str, str, bool]]:
        """For a cache's key. A renewed token does not change it."""
        return [(registry.name, registry.url, registry.is_default) for registry in self.all]


NO_REGISTRIES = Registries(pip=[], uv=[], npm=[], is_pip_set=False)


def read_registries(environ: Mapping[str, str]) -> Registries:
    """Raises SandboxError for a setting that makes no sense, since ignoring it would mean the public registry."""
    pip = without_public(read_pip_indexes(environ), environ)
    uv = without_public(read_uv_indexes(environ), environ)
    npm = without_public(read_npm_registries(environ), environ)
    return Registries(pip=_completed(pip, uv), uv=_completed(uv, pip), npm=npm, is_pip_set=bool(pip))


def _completed(own: list[Registry], other: list[Registry]) -> list[Registry]:
    """brevi chooses between pip and uv, so each gets what only the other was told."""
    if not own:
        return other
    return own if own[-1].is_default else [*own, *(index for index in other if index.is_default)]
