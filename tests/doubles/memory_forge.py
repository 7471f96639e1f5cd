"""A forge that lives in memory, with no socket and no git, so that it runs on a mock clock.

    site = MemorySite("alpha")
    repo = site.add_repo("acme/web")
    with registered(site):
        services = Services(store)  # with {"repos": {"web": {"remote": repo.url}}} in config.json

It is also the smallest example of a forge: a `Forge`, and the `ForgeConnector` that hands it out. Its remotes and URLs
are unlike GitHub's on purpose. Tests arrange its state with the same calls as the GitHub double's.
"""

import hashlib
import itertools
from dataclasses import dataclass, field
from functools import partial, wraps
from types import SimpleNamespace
from unittest import mock

import trio

from brevi.integrations.connector import ForgeConnector
from brevi.integrations.forges.feedback import OpenThread, Remark, select_feedback
from brevi.integrations.forges.interface import PolledPull, Pull, verdicts_unless_own
from brevi.integrations.forges.text import fit_body, is_own, marker, visible
from brevi.integrations.http import CredentialError, RefusedError, TryLaterError
from brevi.protocol.errors import ForbiddenError
from brevi.protocol.management.pulls import PullComment, PullDetailResponse, PullMergeResponse, PullSummary, PullThread
from brevi.protocol.worker.dispatch import Author, GitAccess
from brevi.rules.pulls.ci import PROOF_CHECK, RED, CheckFailure, CiCheck, CommitChecks
from brevi.rules.pulls.push_rules import PushRules, Rights
from brevi.rules.pulls.troubles import objection_among
from brevi.services.accounts import directory

STAMP = "2027-01-01T00:00:00.000Z"


@dataclass(eq=False)
class Comment:
    id: int
    author: str
    body: str
    verdict: str | None = None  # of a review
    head_sha: str | None = None  # that a review was of


@dataclass(eq=False)
class Thread:
    id: str
    path: str
    comments: list = field(default_factory=list)
    resolved: bool = False


class MemoryPull:
    """A pull request, with the things that people do to it. While it is open, its head follows its branch."""

    def __init__(self, repo, head, base, title, body):
        self.repo = repo
        self.number = len(repo.pulls) + 1
        self.url = f"{repo.url}/-/changes/{self.number}"
        self.id = str(repo.site.next_id())
        self.head = head
        self.base = base
        self.head_sha = repo.branches[head]
        self.title = title
        self.body = body
        self.draft = True
        self.ending = None  # "closed" or "merged"
        self.was_ever_closed = False
        self.comments = []
        self.reviews = []
        self.threads = []

    @property
    def state(self):
        return self.ending or ("draft" if self.draft else "open")

    @property
    def thread_comments(self):
        return [comment for thread in self.threads for comment in thread.comments]

    def comment(self, body, *, by="maintainer"):
        self.comments.append(Comment(self.repo.site.next_id(), by, body))
        return self.comments[-1]

    def review(self, body, *, state="CHANGES_REQUESTED", by="maintainer"):
        self.reviews.append(Comment(self.repo.site.next_id(), by, body, state.lower().replace("_", " "), self.head_sha))
        return self.reviews[-1]

    def start_thread(self, path, body, *, by="maintainer"):
        self.threads.append(Thread(f"thread-{self.repo.site.next_id()}", path))
        self.reply(self.threads[-1], body, by=by)
        return self.threads[-1]

    def reply(self, thread, body, *, by="maintainer"):
        thread.comments.append(Comment(self.repo.site.next_id(), by, body))
        return thread.comments[-1]

    def merge(self):
        self.ending = "merged"
        self.repo.commit({}, branch=self.base)

    def close(self):
        if not self.ending:
            self.ending = "closed"
            self.was_ever_closed = True

    def reopen(self):
        if self.ending == "closed":
            self.ending = None
            self.head_sha = self.repo.branches[self.head]


class MemoryRepo:
    """A repository whose commits are only ids."""

    default_branch = "main"

    def __init__(self, site, name):
        self.site = site
        self.url = f"{site.url}/{name}"
        self.permissions = {"operator": "admin", "maintainer": "write"}  # anyone else can only read
        self.branches = {}
        self.pulls = []
        self.statuses = {}  # by commit, and then by name
        self.push_rules = PushRules()
        self.commit({})

    def commit(self, _files, *, branch=default_branch):
        """A push. Returns the branch's new head."""
        sha = hashlib.sha1(f"{self.url} {self.site.next_id()}".encode()).hexdigest()
        self.branches[branch] = sha
        for pull in self.pulls:
            if pull.head == branch and not pull.ending:
                pull.head_sha = sha
        return sha

    def add_status(self, sha, context, state, *, description="", url=None):
        self.statuses.setdefault(sha, {})[context] = CiCheck(name=context, status=state, report=description, url=url)

    def role_of(self, login):
        if login.endswith("[bot]"):
            return "bot"
        return "writer" if self.can_write(login) else "stranger"

    def can_write(self, login):
        return self.permissions.get(login) in ("admin", "write")


class MemorySite:
    """The server. It outlives a host, as a real one does."""

    def __init__(self, name="memory", latency=lambda: 0):
        self.name = name
        self.url = f"https://{name}.test"
        self.latency = latency  # of each request, and of each answer
        self.viewer = "operator"  # whose the token is
        self.token = f"the-first-token-of-{name}"
        self.saved_token = self.token  # what the host has; a real forge has a section of the settings for it
        self.is_down = False
        self.loses_next_answer = False
        self.repos = {}  # by URL
        self.next_id = itertools.count(1).__next__

    def add_repo(self, name):
        repo = MemoryRepo(self, name)
        self.repos[repo.url] = repo
        return repo

    def lose_answer(self):
        """Carry out the next request, and let the host hear nothing of that."""
        self.loses_next_answer = True


def request(serve):
    """Make a method a call over the network: it takes time, needs the token, and can fail before or after its work."""

    @wraps(serve)
    async def call(self, *args, **kwargs):
        site = self._site
        token = await self._tokens()
        await trio.sleep(site.latency())
        if site.is_down:
            raise TryLaterError(f"{site.name} is down")
        # Like `brevi.integrations.http`, it asks once more after a rejection, in case the token has just changed.
        if token != site.token and await self._tokens(rejected=token) != site.token:
            raise CredentialError(f"{site.name} rejected the token")
        answer = serve(self, *args, **kwargs)
        await trio.sleep(site.latency())
        if site.loses_next_answer:
            site.loses_next_answer = False
            raise TryLaterError(f"{site.name} did not answer")
        return answer

    return call


class MemoryForge:
    """The `Forge` of a `MemorySite`."""

    def __init__(self, site, tokens):
        self._site = site
        self._tokens = tokens

    @request
    def author(self):
        return Author(name=self._site.viewer, email=f"{self._site.viewer}@{self._site.name}.test")

    @request
    def rights(self, remote):
        repo = self._site.repos.get(remote)
        if remote is None or (repo and repo.can_write(self._site.viewer)):
            return Rights()
        return Rights(denial=f"{self._site.viewer} may not push to {remote}. Ask for write access.")

    @request
    def push_rules(self, remote, branch, base):
        return self._repo(remote).push_rules

    @request
    def get(self, remote, number):
        return _described(self._pull(remote, number))

    @request
    def find_or_create(self, remote, *, branch, commit, base, title, body):
        repo = self._repo(remote)
        pull = next((pull for pull in reversed(repo.pulls) if pull.head == branch), None)
        if pull and pull.head_sha != commit:
            pull.reopen()
        if pull and (pull.ending != "merged" or pull.head_sha == commit):
            return _described(pull)
        base = base or repo.default_branch
        if not {branch, base} <= repo.branches.keys():
            raise RefusedError(self._site.name, 422, "there is no such branch")
        repo.pulls.append(MemoryPull(repo, branch, base, title, fit_body(body)))
        return _described(repo.pulls[-1])

    @request
    def update(self, remote, number, *, title, body):
        pull = self._pull(remote, number)
        pull.title = title or pull.title
        pull.body = fit_body(body)
        return _described(pull)

    @request
    def mark_ready(self, remote, number):
        return self._set_draft(remote, number, is_draft=False)

    @request
    def mark_draft(self, remote, number):
        return self._set_draft(remote, number, is_draft=True)

    @request
    def set_proof_status(self, pull, status):
        repo = self._repo(pull.remote)
        repo.add_status(status.commit, PROOF_CHECK, status.state, description=status.description, url=pull.url)

    @request
    def comment_once(self, remote, number, key, body):
        pull = self._pull(remote, number)
        comment = _marked(pull, pull.comments, key) or pull.comment("", by=self._site.viewer)
        comment.body = fit_body(marker(key) + body)

    @request
    def reply_once(self, remote, number, first_comment_id, key, body):
        pull = self._pull(remote, number)
        if not _marked(pull, pull.thread_comments, key):
            pull.reply(self._thread(pull, first_comment_id), fit_body(marker(key) + body), by=self._site.viewer)

    @request
    def poll(self, forge_ids):
        by_id = {pull.id: pull for repo in self._site.repos.values() for pull in repo.pulls}
        return {url: _polled(by_id[forge_id]) for url, forge_id in forge_ids.items() if forge_id in by_id}

    @request
    def feedback(self, pull, *, answered=(), bots=()):
        pull = self._pull(pull.remote, pull.number)

        def remarks(comments):
            return [_remark(pull.repo, comment) for comment in comments]

        threads = [
            OpenThread(thread.id, thread.comments[0].id, thread.path, None, False, "", remarks(thread.comments))
            for thread in pull.threads
            if not thread.resolved
        ]
        return select_feedback(threads, remarks(pull.reviews), remarks(pull.comments), answered=answered, bots=bots)

    @request
    def checks(self, remote, sha):
        return CommitChecks([*self._repo(remote).statuses.get(sha, {}).values()])

    @request
    def failures(self, remote, sha, failed):
        return [CheckFailure(check) for check in failed]

    @request
    def run_again(self, remote, sha, failed):
        return False  # its checks are reported from outside

    @request
    def recent(self, repo_key, remote):
        return [_summary(repo_key, pull) for pull in reversed(self._repo(remote).pulls)]

    @request
    def look(self, remote, number):
        return _polled(self._pull(remote, number))

    @request
    def verdicts(self, remote, number, author):
        return verdicts_unless_own("The forge", self._site.viewer, author, "ask someone else")

    @request
    def detail(self, repo_key, remote, number):
        pull = self._pull(remote, number)
        return PullDetailResponse(
            pull=_summary(repo_key, pull),
            body=pull.body,
            draft=pull.draft,
            head_sha=pull.head_sha,
            additions=0,
            deletions=0,
            changed_files=0,
            comments=_shown(pull.comments),
            reviews=[],
            threads=[
                PullThread(
                    id=each.id, path=each.path, outdated=False, resolved=each.resolved, comments=_shown(each.comments)
                )
                for each in pull.threads
            ],
            files=[],
            commits=[],
            checks=[],
            checks_lookup_failed=False,
        )

    @request
    def close(self, remote, number):
        pull = self._pull(remote, number)
        pull.close()
        return _described(pull)

    @request
    def reopen(self, remote, number):
        pull = self._pull(remote, number)
        pull.reopen()
        return _described(pull)

    @request
    def merge(self, remote, number, method, sha=None):
        pull = self._pull(remote, number)
        if pull.state != "open" or sha not in (None, pull.head_sha):
            raise RefusedError(self._site.name, 409, "it cannot be merged as it is")
        pull.merge()
        return PullMergeResponse(message="Merged")

    @request
    def comment(self, remote, number, body):
        self._pull(remote, number).comment(body, by=self._site.viewer)

    @request
    def review(self, remote, number, event, body=""):
        state = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}[event]
        self._pull(remote, number).review(body, state=state, by=self._site.viewer)

    @request
    def reply(self, remote, number, comment_id, body):
        pull = self._pull(remote, number)
        pull.reply(self._thread(pull, comment_id), body, by=self._site.viewer)

    @request
    def resolve_thread(self, remote, number, thread_id, *, resolved):
        threads = self._pull(remote, number).threads
        self._found(thread for thread in threads if thread.id == thread_id).resolved = resolved

    def _set_draft(self, remote, number, *, is_draft):
        pull = self._pull(remote, number)
        if not pull.ending:
            pull.draft = is_draft
        return _described(pull)

    def _repo(self, remote):
        return self._found(repo for repo in self._site.repos.values() if repo.url == remote)

    def _pull(self, remote, number):
        return self._found(pull for pull in self._repo(remote).pulls if pull.number == number)

    def _thread(self, pull, comment_id):
        return self._found(thread for thread in pull.threads if comment_id in [each.id for each in thread.comments])

    def _found(self, candidates):
        for candidate in candidates:
            return candidate
        raise RefusedError(self._site.name, 404, "not found")


class MemoryConnector(ForgeConnector):
    """The connector of a `MemorySite`. Each remote under the site's URL is its own."""

    pulls_per_poll = 50
    token_key = "token"
    choices_name = "repos"
    token_advice = "Ask the test for a token."
    settings = SimpleNamespace(refresh_token="", token_expires_at="")

    def __init__(self, site, host):
        super().__init__(host)
        self._site = site
        self.name = site.name
        self.title = site.name.title()
        self.vendor = self.title
        self.request_key = f"{site.name}Token"

    @property
    def credential(self):
        return self._site.saved_token

    @property
    def api_root(self):
        return self._site.url

    async def owner(self, token, patience):
        if token != self._site.token:
            raise CredentialError(f"{self.title} rejected the token")
        return self._site.viewer

    async def choices(self, tokens):
        return []

    def check_webhook(self, delivery):
        raise ForbiddenError(f"{self.title} sends no webhooks.")

    def repo_at(self, remote):
        return remote.removesuffix(".git") if remote.startswith(f"{self._site.url}/") else None

    def pull_at(self, url):
        remote, _, number = url.rpartition("/-/changes/")
        return (remote, int(number)) if self.repo_at(remote) and number.isdecimal() else None

    def pull_url(self, remote, number):
        return f"{remote}/-/changes/{number}"

    def git_access(self, remote):
        return GitAccess(web_url=self._site.url, user="token", token=self.credential)

    def forge(self, tokens):
        return MemoryForge(self._site, tokens)


def registered(*sites):
    """A context in which the registry has one more line for each of these."""
    lines = [partial(MemoryConnector, site) for site in sites]
    return mock.patch.object(directory, "CONNECTORS", (*directory.CONNECTORS, *lines))


def _marked(pull, comments, key):
    """The comment that brevi wrote under this key. Anyone can copy a marker, so only a writer's counts."""
    marked = (comment for comment in comments if comment.body.startswith(marker(key)))
    return next((comment for comment in marked if pull.repo.can_write(comment.author)), None)


def _remark(repo, comment):
    return Remark(
        str(comment.id),
        comment.author,
        visible(comment.body),
        comment.verdict,
        is_own(comment.body),
        role=repo.role_of(comment.author),
        created_at=f"{comment.id:012}",
    )


def _status(pull):
    return {
        "url": pull.url,
        "forge_id": pull.id,
        "state": pull.state,
        "head_sha": pull.head_sha,
        "mergeable": True,
        "opened_at": STAMP,
        "merged_at": STAMP if pull.state == "merged" else None,
        "merged_by": "operator" if pull.state == "merged" else None,
    }


def _described(pull):
    return Pull(
        **_status(pull),
        remote=pull.repo.url,
        number=pull.number,
        title=pull.title,
        body=pull.body,
        base_branch=pull.base,
        head_remote=pull.repo.url,
        head_branch=pull.head,
    )


def _polled(pull):
    checks = pull.repo.statuses.get(pull.head_sha, {}).values()
    verdicts = {each.author: each for each in pull.reviews if each.verdict != "commented" and each.author != "visitor"}
    objections = [each for each in verdicts.values() if each.verdict == "changes requested"]
    return PolledPull(
        **_status(pull),
        base_sha=pull.repo.branches[pull.base],
        is_red=any(check.status in RED for check in checks if check.name != PROOF_CHECK),
        activity=len([*pull.comments, *pull.reviews, *pull.thread_comments]) or None,
        objection=objection_among(each.head_sha == pull.head_sha for each in objections),
    )


def _summary(repo_key, pull):
    return PullSummary(
        repo=repo_key,
        remote=pull.repo.url,
        number=pull.number,
        url=pull.url,
        title=pull.title,
        state=pull.state,
        author="operator",
        base_branch=pull.base,
        head_branch=pull.head,
        created_at=STAMP,
        updated_at=STAMP,
    )


def _shown(comments):
    return [PullComment(id=each.id, author=each.author, body=each.body, created_at=STAMP) for each in comments]
