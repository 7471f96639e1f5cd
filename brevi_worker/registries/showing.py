"""Setting a sandbox's tools to the worker's registries.

The settings go in each tool's machine-wide file, so a project's own still outrank them, as they do on the worker.
"""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import tomli_w

from brevi_worker.registries.registry import Registry
from brevi_worker.registries.settings import Registries
from brevi_worker.sandbox import jvm
from brevi_worker.sandbox.spec import Bind, SandboxSpec

_NPMRC = "/etc/npmrc"


@contextmanager
def show_registries(spec: SandboxSpec, registries: Registries, ca_files: Mapping[str, str]) -> Iterator[SandboxSpec]:
    """`ca_files` has the worker's bundle for each variable that names one in a sandbox."""
    if not registries.all:
        yield spec
        return
    files = {
        "/etc/pip.conf": _pip_conf(registries),
        "/etc/uv/uv.toml": _uv_toml(registries.uv),
        _NPMRC: _npmrc(registries.npm),
    }
    env = _variables(registries)
    if registries.npm and spec.home:
        # Yarn 1 and Bun look only here. It is a file of the home's own, since a set-up may add to it.
        with suppress(FileExistsError, PermissionError), (spec.home / ".npmrc").open("x") as npmrc:
            npmrc.write(files[_NPMRC])
    if any(registry.origin.scheme == "https" for registry in registries.all):
        from brevi_worker.registries.certificates import own_authority

        for variable, bundle in ca_files.items():
            env[variable] = f"/run/brevi/registries/{variable.lower()}.pem"
            files[env[variable]] = f"{Path(bundle).read_text(errors='replace')}\n{own_authority().pem}"
    with tempfile.TemporaryDirectory(prefix="brevi-registries-") as folder:
        binds = [Bind(Path(folder, Path(target).name), target) for target in files]
        for bind, text in zip(binds, files.values(), strict=True):
            bind.source.write_text(text)
        env |= spec.env
        # A registry's host may serve Maven too, and a JVM reads none of those bundles.
        own_bundle = Path(folder, "ssl_cert_file.pem")
        if own_bundle.exists() and (trust_store := jvm.trust_store_for(own_bundle, Path(folder))):
            binds.append(Bind(trust_store, jvm.TRUST_STORE))
            env[jvm.OPTIONS_VARIABLE] = " ".join([*jvm.TRUST_OPTIONS, env.get(jvm.OPTIONS_VARIABLE, "")])
        yield replace(spec, env=env, binds=[*spec.binds, *binds])


def _pip_conf(registries: Registries) -> str:
    indexes = list(registries.pip)
    lines = ["[global]"]
    # uv prefers its own indexes to the public one. Given both, pip would take whichever has the higher version.
    if indexes and (indexes[-1].is_default or not registries.is_pip_set):
        lines.append(f"index-url = {indexes.pop().url_inside}")
    if indexes:
        lines.append(f"extra-index-url = {' '.join(index.url_inside for index in indexes)}")
    # pip ignores an index without TLS unless it is listed here.
    if plain := [index.origin_inside for index in registries.pip if index.origin.scheme == "http"]:
        lines.append(f"trusted-host = {' '.join(str(origin).removeprefix('http://') for origin in plain)}")
    return "\n".join([*lines, ""])


def _uv_toml(indexes: list[Registry]) -> str:
    tables = []
    names = {""}
    for index in indexes:
        name = {} if index.name in names else {"name": index.name}  # uv rejects a name that one file has twice
        names.add(index.name)
        tables.append({**name, "url": index.url_inside, "default": index.is_default})
    return tomli_w.dumps({"index": tables})


def _npmrc(registries: list[Registry]) -> str:
    return "".join(f"{one.name}{':' if one.name else ''}registry={one.url_inside}\n" for one in registries)


def _variables(registries: Registries) -> dict[str, str]:
    env = {"npm_config_globalconfig": _NPMRC} if registries.npm else {}
    for variable, own in (("PIP_INDEX_URL", registries.pip), ("UV_DEFAULT_INDEX", registries.uv)):
        if own and own[-1].is_default and own[-1].is_from_variable:
            env[variable] = own[-1].url_inside
    for registry in registries.npm:
        if registry.is_default:
            url = registry.url_inside.rstrip("/")
            # These read no npmrc.
            env |= {"YARN_NPM_REGISTRY_SERVER": url, "COREPACK_NPM_REGISTRY": url}
            env |= {"npm_config_registry": registry.url_inside} if registry.is_from_variable else {}
    return env
