"""What `brevi doctor` says of `notify.urls`. It sends nothing."""

from pathlib import Path

from brevi.cli.host.client import Host
from brevi.cli.output.words import count
from brevi.integrations.notifier import check_urls, name_of
from brevi.protocol.errors import BreviError
from brevi.protocol.settings.config import Config


async def examine_notices(home: Path, config: Config) -> list[tuple[str, str, str]]:
    """The name, status and detail of each finding. Runs work without notices, so a fault is a note."""
    urls = config.notify.urls
    if not urls:
        return []
    try:
        await check_urls({name_of(position, url): url for position, url in enumerate(urls, 1)})
        with Host(home) as host:
            problems = host.get("/api/status").get("noticeProblems", []) if host.rejoin(0) else []
    except BreviError as error:
        problems = [str(error)]
    fine = ("notices", "ok", f"{count(len(urls), 'URL')}, none known to fail; `brevi notify test` tries them")
    return [("notices", "note", problem) for problem in problems] or [fine]
