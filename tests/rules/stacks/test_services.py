import tomllib

from brevi.rules.stacks.services import advise_on_docker
from tests.rules.stacks.samples import PYTHON, detected, read, workflow

GITHUB = workflow("""
    env:
      DATABASE_URL: postgres://shop:secret@localhost:5433/orders
      REDIS_URL: redis://localhost:${{ job.services.cache.ports[6379] }}
      DB_TOKEN: ${{ secrets.TOKEN }}
      UNRELATED: x
    services:
      db:
        image: postgres:16-alpine
        env: {POSTGRES_USER: shop, POSTGRES_PASSWORD: secret, POSTGRES_DB: orders}
        ports: ["5433:5432"]
      cache: {image: redis, ports: [6379/tcp]}
      search: {image: "elasticsearch:8"}
""")
COMPOSE = {
    "docker-compose.yml": """
x-db: &db {image: "postgres:${VERSION:-15}", environment: [POSTGRES_PASSWORD=secret]}
services:
  app: {build: ., environment: {DATABASE_URL: "postgres://postgres:secret@db/postgres", DB_HOST: db}}
  db: {<<: *db}
  cache: {image: "redis:7", command: redis-server --requirepass word}
  proxy: {image: nginx}
"""
}


def test_cis_services_keep_their_user_database_and_ports():
    detection = detected(PYTHON | GITHUB | COMPOSE)
    assert detection.tools.items() >= {("postgresql", "16"), ("redis", "")}
    assert [command.split()[0] for command in detection.start] == ["initdb", "postgres", "until", "redis-server"]
    assert detection.start[2].endswith("createdb -h 127.0.0.1 -p 5433 -U shop -- orders")
    del detection.env["PATH"]
    assert detection.env == {
        "DATABASE_URL": "postgres://shop:secret@localhost:5433/orders",
        "REDIS_URL": "redis://localhost:6379",
        "PGHOST": "127.0.0.1",
        "PGPORT": "5433",
        "PGUSER": "shop",
        "PGPASSWORD": "secret",
        "PGDATABASE": "orders",
    }
    [note] = detection.notes
    assert "'elasticsearch:8'" in note
    assert "`start` in brevi.toml" in note


def test_a_compose_files_host_names_become_the_loopback_address():
    detection = detected(PYTHON | COMPOSE)
    assert detection.tools["postgresql"] == "15"
    assert detection.env["DATABASE_URL"] == "postgres://postgres:secret@127.0.0.1/postgres"
    assert detection.env["DB_HOST"] == "127.0.0.1"
    assert detection.start[-1].endswith("--requirepass word")
    assert detection.notes == []


def test_gitlabs_services_are_configured_by_its_variables():
    pipeline = "variables: {POSTGRES_DB: shop, DB_HOST: postgres}\ntest: {services: ['postgres:14'], script: [pytest]}"
    env = detected(PYTHON | {".gitlab-ci.yml": pipeline}).env
    assert (env["PGDATABASE"], env["DB_HOST"]) == ("shop", "127.0.0.1")


def test_a_start_command_that_uses_docker_gets_a_recipe_in_its_place():
    advice = advise_on_docker("docker compose up -d db", read(COMPOSE))
    recipe = tomllib.loads(advice.partition("\n\n")[2])
    assert recipe["tools"] == {"postgresql": "15"}
    assert recipe["start"] == detected(COMPOSE).start[:3]
    assert "--port 7000" in advise_on_docker("docker run -d -p 7000:6379 redis:7", {})
    assert "`tools`" in advise_on_docker("docker-compose up", {})
    assert advise_on_docker("redis-server", {}) is None
