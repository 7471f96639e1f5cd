"""Giving a run the tools that its recipe asks for."""

from collections.abc import Container
from dataclasses import replace
from functools import partial

import msgspec

from brevi.protocol.worker.frames import Outage
from brevi.rules.tools import admits
from brevi_worker.failure import RunFailedError
from brevi_worker.outage import OutageError
from brevi_worker.toolchains.conda import CondaForge
from brevi_worker.toolchains.npm import Npm
from brevi_worker.toolchains.own import find_own
from brevi_worker.toolchains.requests import ToolRequest, read_requests
from brevi_worker.toolchains.source import INSTALL_SECONDS, LISTING_SECONDS, Source, time_limit
from brevi_worker.toolchains.store import ToolStore, install_name
from brevi_worker.toolchains.tools import COMMANDS, INSIDE, Provided, ToolError, Tools
from brevi_worker.toolchains.versions import best_first, is_too_old, nearest_first, series, summarise
from brevi_worker.workspace.job import Job

# For detected tools only: how long a list of versions is trusted, and how long a failure is not tried again.
VERSIONS_SECONDS = 24 * 3600
FAILURE_SECONDS = 300
MAX_TRIES = 2  # an old release may depend on packages that the channel no longer has


async def with_tools(job: Job, *, written: Container[str]) -> Job:
    """The job with its recipe's tools, which stay installed until the run ends.

    `written` has the names that a person wrote: if one of those cannot be had, this raises RunFailedError. Any other
    tool was detected, and is replaced by the nearest version or left out, with a line in the log.
    """
    sandboxes = job.sandboxes.for_terminal(job.dispatch.search_path)
    tools = Tools(terminal_path=job.tools.terminal_path if sandboxes is job.sandboxes else job.dispatch.search_path)
    job = replace(job, sandboxes=sandboxes)
    for request in read_requests(job.recipe.tools or {}, written, job.log):
        if provided := await _Provider(job, request, tools).provide():
            tools = replace(tools, described=[*tools.described, provided])
    if tools.described:
        job.log.system(f"Tools: {', '.join(map(str, tools.described))}.")
    return replace(job, tools=tools)


def note_tools(job: Job) -> None:
    """Leave word in the workspace of the tools that its agent has, for a terminal that opens there later."""
    job.workspace.tools.write_bytes(msgspec.json.encode(job.tools))


class _Provider:
    """Meets one request."""

    def __init__(self, job: Job, request: ToolRequest, earlier: Tools) -> None:
        self._job = job
        self._request = request
        self._tool = request.tool
        self._requirement = request.requirement
        self._earlier = earlier
        self._store = ToolStore(job.disk)
        self._source: Source
        if request.tool.from_npm:
            self._source = Npm(job, earlier.find("node"))
        else:
            mirror_url = job.sandboxes.config.tools_channel_url
            self._source = CondaForge(mirror_url, self._store.index_cache, job.sandboxes.environ)
        self._versions_key = ["versions", self._source.address, request.tool.name]

    async def provide(self) -> Provided | None:
        own = await find_own(self._job, self._tool, self._requirement, self._earlier)
        if own and admits(self._requirement, own.version):
            return self._with_env(own)
        installed = self._store.versions(self._tool.name, self._source.address)
        for version in best_first(self._tool, self._requirement, installed):
            if await self._store.use(self._install_name(version), self._job.held):
                return self._with_env(self._installed(version))
        if self._request.is_written:
            return self._with_env(await self._install_written())
        provided = await self._install_detected(own)
        return provided and self._with_env(provided)

    async def _install_written(self) -> Provided:
        try:
            versions = await self._list_versions()
            if fitting := best_first(self._tool, self._requirement, versions):
                return await self._install_first(fitting)
        except ToolError as error:
            setting = "npm's registry" if self._tool.from_npm else "`sandbox.toolsChannelUrl`"
            fix = f"check the worker's network and {setting}, or ask for another version in `tools`"
            reason = self._job.log.redactor.redact(str(error))
            if error.is_passing:
                raise OutageError(self._not_for_now(reason), Outage(dependency="registry")) from error
            raise RunFailedError("setup", f"Cannot install {self._request} ({reason}); {fix}.") from error
        origin = self._source.origin
        if listed := summarise(self._tool, self._requirement, versions):
            raise RunFailedError("recipe", f"`tools` asks for {self._request}, but {origin} has {listed}; choose one.")
        raise RunFailedError(
            "recipe", f"`tools` names {self._tool.name}, but {origin} has no such package; correct it."
        )

    async def _install_detected(self, own: Provided | None) -> Provided | None:
        failure_key = ["failure", self._source.address, str(self._request)]
        failure = self._recall_failure(failure_key)
        if failure is None:
            try:
                return await self._install_nearest(own)
            except ToolError as error:
                failure = error
                self._note_failure(failure_key, error)
        reason = self._job.log.redactor.redact(str(failure))
        if failure.is_passing:
            self._job.tool_outages.append(self._not_for_now(reason))
        stand_in = await self._nearest_at_hand(own)
        instead = f"using {stand_in}" if stand_in else "going on without it"
        self._job.log.system(f"Cannot install {self._request} ({reason}); {instead}.")
        return stand_in

    def _not_for_now(self, reason: str) -> str:
        return f"Cannot install {self._request} from {self._source.origin} for now ({reason})."

    def _note_failure(self, key: list[str], error: ToolError) -> None:
        self._store.note(key, (self._job.log.redactor.redact(str(error)), error.is_passing))

    def _recall_failure(self, key: list[str]) -> ToolError | None:
        """A recent failure, to be taken as this try's too. A run that has waited may have done so for this one."""
        noted = None if self._job.follows_a_wait else self._store.recall(key, tuple[str, bool], within=FAILURE_SECONDS)
        return ToolError(noted[0], is_passing=noted[1]) if noted else None

    async def _install_nearest(self, own: Provided | None) -> Provided:
        versions = await self._known_versions()
        if fitting := best_first(self._tool, self._requirement, versions):
            return await self._install_first(fitting)
        nearest = nearest_first(self._tool, self._requirement, [*versions, *([own.version] if own else [])])
        if not nearest:
            raise ToolError(f"{self._source.origin} has no such package")
        if own and self._is_as_good(own.version, nearest[0]):
            provided = own
        else:
            provided = await self._install_first([version for version in nearest if version in versions])
        self._job.log.system(f"The repository asks for {self._request}, which cannot be had; using {provided}.")
        return provided

    def _is_as_good(self, version: str, best: str) -> bool:
        """Whether a stand-in is so like the best one that the best is not worth installing."""
        is_same_series = series(self._tool, version) == series(self._tool, best)
        return is_same_series and is_too_old(self._requirement, version) <= is_too_old(self._requirement, best)

    async def _nearest_at_hand(self, own: Provided | None) -> Provided | None:
        """The best stand-in that needs no download."""
        installed = self._store.versions(self._tool.name, self._source.address)
        for version in nearest_first(self._tool, self._requirement, [*([own.version] if own else []), *installed]):
            if own and version == own.version:
                return own
            if await self._store.use(self._install_name(version), self._job.held):
                return self._installed(version)
        return None

    async def _known_versions(self) -> list[str]:
        """From the last day if possible. A source that has just failed to answer is not asked for the next tool."""
        versions = self._store.recall(self._versions_key, list[str], within=VERSIONS_SECONDS)
        if versions is not None:
            return versions
        outage_key = ["outage", self._source.address]
        if failure := self._recall_failure(outage_key):
            raise failure
        try:
            return await self._list_versions()
        except ToolError as error:
            self._note_failure(outage_key, error)
            raise

    async def _list_versions(self) -> list[str]:
        with time_limit(LISTING_SECONDS):
            versions = await self._source.versions(self._tool)
        self._store.note(self._versions_key, versions)
        return versions

    async def _install_first(self, versions: list[str]) -> Provided:
        """The first of these that can be installed. If none can, the first one's error is raised."""
        errors = []
        for version in versions[:MAX_TRIES]:
            install = self._install_name(version)
            try:
                if not await self._store.use(install, self._job.held):
                    self._job.log.system(f"Installing {self._tool.name} {version} from {self._source.origin}.")
                    make = partial(self._source.install, self._tool, version, inside=f"{INSIDE}/{install}")
                    with time_limit(INSTALL_SECONDS):
                        await self._store.add(install, make)
                return self._installed(version)
            except ToolError as error:
                errors.append(error)
        raise errors[0]

    def _install_name(self, version: str) -> str:
        return install_name(self._tool.name, version, self._source.address)

    def _installed(self, version: str) -> Provided:
        install = self._install_name(version)
        return Provided(self._tool.name, version, self._source.origin, install, [f"{INSIDE}/{install}/{COMMANDS}"])

    def _with_env(self, provided: Provided) -> Provided:
        templates = dict(self._tool.env)
        if provided.install:
            templates |= self._tool.env_if_installed
        if provided.install and (self._earlier.find("cc") or self._job.sandboxes.which_inside("cc")):
            templates |= self._tool.env_if_installed_with_cc
        if self._requirement and not is_too_old(self._requirement, provided.version):
            templates |= self._tool.env_if_recent
        prefix = f"{INSIDE}/{provided.install}"
        its_series = ".".join(map(str, series(self._tool, provided.version)))
        env = {name: template.format(prefix=prefix, series=its_series) for name, template in templates.items()}
        return replace(provided, env=provided.env | env, search_path=[*provided.search_path, *self._tool.more_path])
