"""A program that asks a conda channel for versions, or installs from it. See `conda.py`.

It reads one request as JSON, and prints its answer as JSON, or else a complaint on standard error. rattler checks
each download against the hash in the channel's index.
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

import rattler
from rattler.networking import RetryMiddleware

REQUEST_SECONDS = 900  # for the largest package on a slow line


class CondaChannel:
    """A conda channel, reached with none of the machine's credentials."""

    def __init__(self, address: str, index_cache: str) -> None:
        self._address = address
        self._platforms = [rattler.Subdir.current(), rattler.Subdir("noarch")]
        # Not the default client, which would look for credentials in the home and the keyring.
        self._client = rattler.Client([RetryMiddleware(3)], timeout=REQUEST_SECONDS)
        self._gateway = rattler.Gateway(cache_dir=Path(index_cache), client=self._client)

    async def versions(self, packages: list[str]) -> list[str]:
        """Those that every one of the packages has."""
        found = await self._gateway.query([self._address], self._platforms, packages, recursive=False)
        versions: dict[str, set[str]] = {package: set() for package in packages}
        for records in found:
            for record in records:
                versions[record.name.normalized].add(str(record.version))
        return sorted(set.intersection(*versions.values()))

    async def install(
        self,
        packages: list[str],
        version: str,
        companions: list[str],
        with_dependencies: bool,
        prefix: str,
        final_prefix: str,
        downloads: str,
    ) -> list[str]:
        """Returns the names of the packages' own programs in `bin`."""
        records = await rattler.solve(
            [self._address],
            [*(f"{package} =={version}" for package in packages), *companions],
            gateway=self._gateway,
            platforms=self._platforms,
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            [record for record in records if with_dependencies or record.name.normalized in packages],
            prefix,
            cache_dir=Path(downloads),
            client=self._client,
            alternative_target_prefix=final_prefix,
            execute_link_scripts=False,
            show_progress=False,
        )
        return _programs(Path(prefix), [*packages, *companions])


def _programs(prefix: Path, packages: list[str]) -> list[str]:
    """If the packages have none, they only stand for their dependencies, and all programs count."""
    installed = map(rattler.PrefixRecord.from_path, prefix.glob("conda-meta/*.json"))
    files = [Path(file) for record in installed if record.name.normalized in packages for file in record.files]
    own = {file.name for file in files if file.parent == Path("bin")}
    return sorted(own or (path.name for path in prefix.glob("bin/*")))


async def _answer(request: dict[str, Any]) -> list[str]:
    channel = CondaChannel(request.pop("channel"), request.pop("index_cache"))
    if request.pop("action") == "versions":
        return await channel.versions(**request)
    return await channel.install(**request)


def main() -> None:
    exit_code = 0
    try:
        print(json.dumps(asyncio.run(_answer(json.load(sys.stdin)))), flush=True)
    except Exception as error:  # noqa: BLE001 (rattler's errors share no base class)
        print(error, file=sys.stderr, flush=True)
        exit_code = 1
    os._exit(exit_code)  # rattler's threads can crash an interpreter that is shutting down


if __name__ == "__main__":
    main()
