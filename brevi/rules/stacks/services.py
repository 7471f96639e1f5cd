"""The services that a repository's tests need, started without Docker."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

import tomli_w

from brevi.rules.stacks.ci import CiJob, Container, variables
from brevi.rules.stacks.folder import Folder, dig, items, string, strings, table
from brevi.rules.stacks.shell import split_commands, values_of
from brevi.rules.stacks.versions import first_number
from brevi.rules.stacks.yaml_files import parse_yaml

COMPOSE_FILES = tuple(
    f"{stem}{kind}.{suffix}"
    for kind in (".test", "-test", ".ci", "", ".dev")
    for stem in ("compose", "docker-compose")
    for suffix in ("yaml", "yml")
)

_MAX_CONTAINERS = 12
_OLDEST_POSTGRESQL = 12
_DATA = "/tmp/postgresql"
_QUOTES = "\"'"

_POSTGRESQL = re.compile(r"postgres(?:ql)?|postgis|pgvector|timescaledb(?:-ha)?")
_REDIS = re.compile(r"redis(?:-server|-stack|-stack-server)?|valkey")
_OTHER_STORE = re.compile(
    r"mysql|mariadb|mongo(?!-express)|mssql|rabbitmq|kafka|elasticsearch|opensearch|memcached|minio|clickhouse|cassandra"
)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_DEFAULTED = re.compile(r"\$\{\w+:?-([^{}]*)\}")
_MAPPED_PORT = re.compile(r"\$\{\{ *job\.services\.[\w-]+\.ports\W{1,2}(\d+)\W{1,2} *\}\}")
_ABOUT_A_SERVICE = re.compile(r"^PG|POSTGRES|DATABASE|(?:^|_)DB(?:_|$)|REDIS|SQLALCHEMY|BROKER|DSN")


@dataclass
class BackingServices:
    """What a recipe needs in order to start the databases that a project's tests use."""

    tools: dict[str, str] = field(default_factory=dict)
    start: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def find_services(top: Folder, ci: list[CiJob]) -> BackingServices:
    """CI's services win. A compose file often describes production, so it counts only if CI names none."""
    if jobs := [job for job in ci if job.containers]:
        job = max(jobs, key=lambda job: len({_kind(container) for container in job.containers} - {""}))
        return _provide(job.containers, job.env, job.source)
    name = top.first(*COMPOSE_FILES)
    if name is None:
        return BackingServices()
    ci_env = {key: value for job in reversed(ci) for key, value in job.env.items()}
    written = table(parse_yaml(top.text(name)), "services").values()
    own_env = [variables(dig(service, "environment")) for service in written if dig(service, "build")]
    # A compose file also has proxies, admin pages and the like, which tests do not use.
    containers = [one for one in _compose_containers(top, name) if _kind(one) or _OTHER_STORE.search(one.image)]
    return _provide(containers, (own_env[0] if own_env else {}) | ci_env, name)


def advise_on_docker(command: str, files: Mapping[str, bytes]) -> str | None:
    """What to write in place of a `start` command that uses Docker, or None if it does not use it.

    `files` has the content of `files_to_read`.
    """
    commands = split_commands(command)
    words = next((one.words for one in commands if re.fullmatch(r"(?:docker|podman)(?:-compose)?", one.program)), None)
    if words is None:
        return None
    services = _provide(_containers_started_by(words, Folder(sorted(files), files)), {}, "That command")
    advice = ["Docker cannot run in a sandbox."]
    if services.start:
        advice.append(f"Write this in brevi.toml in its place:\n\n{_as_toml(services)}")
    elif not services.notes:
        advice.append(
            "Name the server under `tools` in brevi.toml and run it in `start`, "
            'as in tools = { redis = "" } and start = "redis-server --port 6379".'
        )
    return "\n".join(advice + services.notes)


def _containers_started_by(words: list[str], top: Folder) -> list[Container]:
    if "run" in words[:3] and "compose" not in " ".join(words[:2]):
        env = variables(values_of(words, "-e", "--env"))
        ports = values_of(words, "-p", "--publish")
        containers = [Container("localhost", word, env, ports) for word in reversed(words)]
        return [container for container in containers if _kind(container)][:1]
    given = [name.removeprefix("./") for name in values_of(words, "-f", "--file")]
    usual = [name for name in COMPOSE_FILES if name.count(".") == 1 and "test" not in name]
    containers = _compose_containers(top, top.first(*(given or usual)) or "")
    return [container for container in containers if container.name in words] or containers


def _as_toml(services: BackingServices) -> str:
    return tomli_w.dumps({"start": services.start, "tools": services.tools, "env": services.env})


def _compose_containers(top: Folder, name: str) -> list[Container]:
    containers = []
    for host, service in table(parse_yaml(top.text(name)), "services").items():
        if string(service, "image") and not dig(service, "build"):  # what is built is the project itself
            env = variables(dig(service, "environment"))
            ports = [string(port) or _long_port(port) for port in items(service, "ports")]
            command = " ".join(strings(service, "command"))
            containers.append(Container(host, _settled(string(service, "image")), env, ports, command))
    return containers


def _long_port(port: object) -> str:
    return f"{string(port, 'published')}:{string(port, 'target')}"


def _provide(containers: list[Container], job_env: dict[str, str], source: str) -> BackingServices:
    services = BackingServices()
    hosts = []
    for container in containers[:_MAX_CONTAINERS]:
        kind = _kind(container)
        if not kind:
            services.notes.append(
                f"{source} names the service {container.image[:100]!r}, which brevi cannot start without Docker. "
                "If the tests need it, install its server on the worker and write the command that runs it under "
                "`start` in brevi.toml; or run it elsewhere, and list its host under `network`."
            )
        elif kind not in services.tools:
            add = _add_postgresql if kind == "postgresql" else _add_redis
            add(services, container)
            hosts.append(container.name)
    if hosts:
        services.env |= _addresses(job_env, hosts)
    return services


def _kind(container: Container) -> str:
    name = container.image.rpartition("/")[2].partition(":")[0].partition("@")[0]
    if _POSTGRESQL.fullmatch(name):
        return "postgresql"
    return "redis" if _REDIS.fullmatch(name) else ""


def _add_postgresql(services: BackingServices, container: Container) -> None:
    user = _setting(container, "POSTGRES_USER") or "postgres"
    password = _setting(container, "POSTGRES_PASSWORD")
    database = _setting(container, "POSTGRES_DB") or user
    port = _port(container, 5432)
    name, _, tag = container.image.rpartition("/")[2].partition("@")[0].partition(":")
    major = first_number(tag)[:1]
    is_plain = name.startswith("postgres")
    services.tools["postgresql"] = str(major[0]) if is_plain and major >= (_OLDEST_POSTGRESQL,) else ""
    # Only this sandbox can reach the server, so it takes any password.
    services.start += [
        f"initdb -D {_DATA} -U {shlex.quote(user)} --auth=trust --encoding=UTF8 --no-sync",
        f"postgres -D {_DATA} -h 127.0.0.1 -p {port} -k /tmp -c fsync=off",
    ]
    # It listens a moment before it takes connections.
    ready = f"until pg_isready -q -h 127.0.0.1 -p {port} -d postgres; do sleep 0.1; done"
    create = f"createdb -h 127.0.0.1 -p {port} -U {shlex.quote(user)} -- {shlex.quote(database)}"
    services.start.append(ready if database == "postgres" else f"{ready}; {create}")
    services.env |= {"PGHOST": "127.0.0.1", "PGPORT": str(port), "PGUSER": user, "PGDATABASE": database}
    if password:
        services.env["PGPASSWORD"] = password
    if not is_plain:
        services.notes.append(f"Plain PostgreSQL stands in for {name}, so tests that need its extension will fail.")


def _add_redis(services: BackingServices, container: Container) -> None:
    command = f"redis-server --bind 127.0.0.1 --port {_port(container, 6379)} --dir /tmp --save ''"
    for password in values_of(_settled(container.command).split(), "--requirepass")[:1]:
        command += f" --requirepass {shlex.quote(password.strip(_QUOTES))}"
    services.tools["redis"] = ""
    services.start.append(command)


def _setting(container: Container, name: str) -> str:
    value = _settled(container.env.get(name, ""))
    return "" if "$" in value else value


def _settled(text: str) -> str:
    """With `${NAME:-default}` read as its default, and a port that CI would choose as the service's own."""
    return _MAPPED_PORT.sub(r"\1", _DEFAULTED.sub(r"\1", text[:2000]))


def _port(container: Container, usual: int) -> int:
    for mapping in container.ports:
        match = re.search(rf"(?:^|:)(\d{{4,5}}):{usual}(?:/tcp)?$", _settled(mapping))
        if match and 1024 <= int(match[1]) < 2**16:
            return int(match[1])
    return usual


def _addresses(job_env: dict[str, str], hosts: list[str]) -> dict[str, str]:
    """The job's variables that lead to its services, which are all on the loopback address here."""
    names = "|".join(map(re.escape, hosts))
    env = {}
    for name, written in job_env.items():
        value = _settled(written)
        is_about_one = _ABOUT_A_SERVICE.search(name) or value.startswith(("postgres", "redis"))
        if is_about_one and _NAME.fullmatch(name) and "$" not in value:
            if "HOST" in name or "SERVER" in name:
                value = re.sub(rf"^(?:{names})(?=:|$)", "127.0.0.1", value)
            env[name] = re.sub(rf"(@|//)(?:{names})(?=(?::\d+)?(?:/|$))", r"\g<1>127.0.0.1", value)
    return env
