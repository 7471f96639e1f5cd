"""What `brevi doctor` finds out about the keys that sign commits."""

from pathlib import Path

from brevi.protocol.settings.commits import CommitsConfig
from brevi.protocol.settings.config import Config
from brevi.rules.remotes import is_local
from brevi_worker.git.identity import find_author
from brevi_worker.git.remote import Remote
from brevi_worker.git.repository import GitError
from brevi_worker.git.signing import Signer, SigningError, find_signer


async def examine_signing(config: Config) -> list[tuple[str, str, str]]:
    """Sign with each key that a run here would use. Returns a name, a status and a detail for each."""
    places: list[tuple[str, CommitsConfig, Path]] = [("", config.commits, Path.cwd())]
    for name, repo in config.repos.items():
        folder = repo.remote.removeprefix("file://") if is_local(repo.remote) else repo.path or "/"
        places.append((f"For {name}: ", config.commits.overridden(repo.commits), Path(folder).expanduser()))
    tried: list[Signer] = []
    findings = []
    for label, commits, checkout in places:
        try:
            author = await find_author(Remote(str(checkout)) if checkout.is_dir() else None, None)
            signer = await find_signer(commits, author, checkout)
            if signer and signer not in tried:
                tried.append(signer)
                await signer.try_key(author)
                findings.append(("signing", "ok", label + signer.key))
        except SigningError as error:
            findings.append(("signing", "problem", f"{label}{error}"))
        except GitError:
            break  # git's own line of the report says what is wrong
    return findings
