"""GitLab's `Forge`. The seam says what each method must do; the notes here are on GitLab's ways."""

from collections.abc import Collection, Mapping, Sequence
from urllib.parse import urlsplit

from brevi.integrations.forges.feedback import Feedback
from brevi.integrations.forges.interface import PolledPull, Pull
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.gitlab import checks, merging, queries, rights, watch
from brevi.integrations.gitlab.api import GitlabApi, branch_path, project_path
from brevi.integrations.gitlab.conversation import feedback_in, sort_out
from brevi.integrations.gitlab.members import Members
from brevi.integrations.gitlab.notes import Notes, postable
from brevi.integrations.gitlab.objections import Objections
from brevi.integrations.gitlab.pull_detail import gather_detail
from brevi.integrations.gitlab.pulls import TITLES, mergeable_of, state_of, summary_of, url_of
from brevi.integrations.gitlab.shapes import Approvals, Branch, MergeRequest, Project
from brevi.integrations.http import RefusedError
from brevi.protocol.management.pulls import (
    MergeMethod,
    PullDetailResponse,
    PullMergeResponse,
    PullSummary,
    ReviewEvent,
    Verdicts,
)
from brevi.protocol.worker.dispatch import Author
from brevi.rules.pulls.ci import CheckFailure, CiCheck, CommitChecks
from brevi.rules.pulls.proof_status import CommitStatus
from brevi.rules.pulls.push_rules import PushRules, Rights

MOST_OPEN = 500
MOST_ENDED = 50


class GitlabForge:
    """The merge requests of one server. It remembers who is a member, so the connector keeps one."""

    def __init__(self, connector: NamedForgeConnector, api: GitlabApi) -> None:
        self._connector = connector
        self._path = connector.path_of
        self._api = api
        self._members = Members(api)
        self._notes = Notes(api, self._members)
        self._objections = Objections(self._notes, self._members)

    async def author(self) -> Author:
        """The address that the account has chosen for commits, which a bot has too."""
        viewer = await self._api.viewer()
        no_reply = f"{viewer.id}-{viewer.username}@users.noreply.{urlsplit(self._api.url).hostname}"
        # GitLab hides the name of a token's bot from those who may not manage the token.
        name = viewer.name if viewer.name.strip("*") else viewer.username
        return Author(name=name, email=viewer.commit_email or no_reply)

    async def rights(self, remote: str | None) -> Rights:
        if remote is None:
            return await rights.read_token_rights(self._api)
        return await rights.read_rights(self._api, self._members, self._path(remote))

    async def push_rules(self, remote: str, branch: str, base: str | None) -> PushRules:
        return await rights.read_push_rules(self._api, self._members, self._path(remote), branch)

    async def get(self, remote: str, number: int) -> Pull:
        return await self._described(remote, await self._api.get(MergeRequest, self._route(remote, number)))

    async def find_or_create(
        self, remote: str, *, branch: str, commit: str, base: str | None, title: str, body: str
    ) -> Pull:
        path = self._path(remote)
        async with self._api.look_then_write:
            pull = await self._find(remote, branch)
            if pull and (pull.is_open or pull.head_sha == commit):
                return pull
            if pull and pull.state == "closed":
                return await self.reopen(remote, pull.number)
            project = await self._api.get(Project, project_path(path))
            base = base or project.default_branch
            for name in (base, branch):  # some versions would open one that can never be merged
                if await self._api.find(Branch, branch_path(path, name)) is None:
                    raise RefusedError(self._api.title, 422, f"it has no branch {name}")
            fields = {
                "source_branch": branch,
                "target_branch": base,
                "title": TITLES.full(title, is_draft=True),
                "description": postable(body),
                "remove_source_branch": project.remove_source_branch_after_merge,  # as the form would
            }
            try:
                request = await self._api.write(MergeRequest, "POST", f"{project_path(path)}/merge_requests", **fields)
            except RefusedError as error:
                if error.vendor_status == 409 and (pull := await self._find(remote, branch)):
                    return pull  # someone was quicker
                raise
        request.sha = request.sha or commit  # GitLab may not have looked at the branch yet
        return await self._described(remote, request)

    async def update(self, remote: str, number: int, *, title: str | None, body: str) -> Pull:
        fields = {"description": postable(body)}
        if title and title.strip():
            request = await self._api.get(MergeRequest, self._route(remote, number))
            fields["title"] = TITLES.full(title, is_draft=request.draft)
        return await self._edit(remote, number, **fields)

    async def mark_ready(self, remote: str, number: int) -> Pull:
        pull = await self.get(remote, number)
        if pull.state != "draft":
            return pull
        return await self._edit(remote, number, title=TITLES.full(pull.title, is_draft=False))

    async def mark_draft(self, remote: str, number: int) -> Pull:
        pull = await self.get(remote, number)
        if pull.state != "open":
            return pull
        return await self._edit(remote, number, title=TITLES.full(pull.title, is_draft=True))

    async def set_proof_status(self, pull: Pull, status: CommitStatus) -> None:
        await checks.set_proof_status(self._api, self._path(pull.remote), pull, status)

    async def comment_once(self, remote: str, number: int, key: str, body: str) -> None:
        await self._notes.set(self._path(remote), self._route(remote, number), key, body)

    async def reply_once(self, remote: str, number: int, first_comment_id: int, key: str, body: str) -> None:
        await self._notes.reply(self._path(remote), self._route(remote, number), first_comment_id, body, key=key)

    async def poll(self, forge_ids: Mapping[str, str]) -> dict[str, PolledPull]:
        return await watch.poll(self._api, self._connector, self._objections, forge_ids)

    async def look(self, remote: str, number: int) -> PolledPull:
        request = await self._api.get(MergeRequest, self._route(remote, number))
        forge_id = watch.forge_id_of(self._connector, request.project_id, number)
        for polled in (await self.poll({remote: forge_id})).values():
            return polled
        raise RefusedError(self._api.title, 404, "there is no such merge request")

    async def feedback(self, pull: Pull, *, answered: Collection[str] = (), bots: Collection[str] = ()) -> Feedback:
        conversation = sort_out(await self._notes.discussions(self._route(pull.remote, pull.number)))
        return await feedback_in(conversation, self._members, self._path(pull.remote), pull.head_sha, answered, bots)

    async def checks(self, remote: str, sha: str) -> CommitChecks:
        return await checks.read_checks(self._api, self._path(remote), sha)

    async def failures(self, remote: str, sha: str, failed: Sequence[CiCheck]) -> list[CheckFailure]:
        return [await checks.read_failure(self._api, check) for check in failed]

    async def run_again(self, remote: str, sha: str, failed: Sequence[CiCheck]) -> bool:
        return await checks.run_again(self._api, failed)

    async def recent(self, repo_key: str, remote: str) -> list[PullSummary]:
        route = f"{project_path(self._path(remote))}/merge_requests"
        requests: list[MergeRequest] = []
        for state, most in (("opened", MOST_OPEN), ("merged", MOST_ENDED), ("closed", MOST_ENDED)):
            query = {"state": state, "order_by": "updated_at"}
            requests += await self._api.get_all(list[MergeRequest], route, query, most=most)
        summaries = {each.iid: summary_of(self._connector, repo_key, remote, each) for each in requests}
        return sorted(summaries.values(), key=lambda pull: (pull.updated_at, pull.number), reverse=True)

    async def detail(self, repo_key: str, remote: str, number: int) -> PullDetailResponse:
        route = self._route(remote, number)
        request = await self._api.get(MergeRequest, route)
        summary = summary_of(self._connector, repo_key, remote, request)
        conversation = sort_out(await self._notes.discussions(route))
        return await gather_detail(self._api, self._path(remote), route, request, summary, conversation)

    async def verdicts(self, remote: str, number: int, author: str) -> Verdicts:
        """The project's rules say who may approve, the author included. Only a reviewer can ask for changes."""
        route = self._route(remote, number)
        viewer = await self._api.viewer()
        approvals = await self._api.get(Approvals, f"{route}/approvals")
        reviewers = (await self._api.get(MergeRequest, route)).reviewers or []
        may_approve = approvals.user_can_approve
        is_reviewer = viewer.id in [each.id for each in reviewers]
        reasons = []
        if approvals.user_has_approved:
            reasons.append(f"{viewer.username} has approved this.")
        elif not may_approve:
            reasons.append(f"The project's approval rules do not let {viewer.username} approve this.")
        if not is_reviewer:
            reasons.append(f"To request changes, make {viewer.username} a reviewer on its own page; or comment.")
        return Verdicts(may_approve=may_approve, may_request_changes=is_reviewer, advice=" ".join(reasons) or None)

    async def close(self, remote: str, number: int) -> Pull:
        return await self._edit(remote, number, state_event="close")

    async def reopen(self, remote: str, number: int) -> Pull:
        return await self._edit(remote, number, state_event="reopen")

    async def merge(self, remote: str, number: int, method: MergeMethod, sha: str | None = None) -> PullMergeResponse:
        await merging.merge(self._api, self._path(remote), self._route(remote, number), method, sha)
        return PullMergeResponse(message="Merged")

    async def comment(self, remote: str, number: int, body: str) -> None:
        await self._notes.add(self._route(remote, number), body)

    async def review(self, remote: str, number: int, event: ReviewEvent, body: str = "") -> None:
        """A review is a comment and a verdict. The comment is not posted if the verdict is known to be refused."""
        route = self._route(remote, number)
        denial = "its account may not approve this merge request, which it may have opened itself"
        must_approve = False
        if event == "APPROVE":
            approvals = await self._api.get(Approvals, f"{route}/approvals")
            must_approve = not approvals.user_has_approved
            if must_approve and not approvals.user_can_approve:
                raise RefusedError(self._api.title, 403, denial)
        if event == "REQUEST_CHANGES":
            await self._request_changes(remote, number)
        if body.strip():
            await self._notes.add(route, body)
        if must_approve:  # last, so that the comment is read as its summary and not as a request
            await self._api.act(object, "POST", f"{route}/approve", denial)

    async def reply(self, remote: str, number: int, comment_id: int, body: str) -> None:
        await self._notes.reply(self._path(remote), self._route(remote, number), comment_id, body)

    async def resolve_thread(self, remote: str, number: int, thread_id: str, *, resolved: bool) -> None:
        if not thread_id.isalnum():
            raise RefusedError(self._api.title, 404, "there is no such thread")
        route = f"{self._route(remote, number)}/discussions/{thread_id}"
        await self._api.write(object, "PUT", route, resolved=resolved)

    def _route(self, remote: str, number: int) -> str:
        return f"{project_path(self._path(remote))}/merge_requests/{number}"

    async def _request_changes(self, remote: str, number: int) -> None:
        variables = {"project": self._path(remote), "iid": str(number)}
        answer, _ = await self._api.graphql(queries.Mutated, queries.REQUEST_CHANGES, **variables)
        if errors := answer.outcome.errors:
            fix = "make its account a reviewer, or comment instead"
            raise RefusedError(self._api.title, 422, f"{'; '.join(errors)}; {fix}")

    async def _find(self, remote: str, branch: str) -> Pull | None:
        """The branch's open merge request, or else its newest. A fork's branch of the same name does not count."""
        route = f"{project_path(self._path(remote))}/merge_requests"
        found = await self._api.get_all(list[MergeRequest], route, {"source_branch": branch, "state": "all"})
        ours = [each for each in found if each.source_project_id == each.project_id]
        best = max(ours, key=lambda each: (each.state in ("opened", "locked"), each.iid), default=None)
        return await self.get(remote, best.iid) if best else None  # the list's entries come from a cache

    async def _edit(self, remote: str, number: int, **fields: str) -> Pull:
        request = await self._api.write(MergeRequest, "PUT", self._route(remote, number), **fields)
        return await self._described(remote, request)

    async def _described(self, remote: str, request: MergeRequest) -> Pull:
        return Pull(
            url=url_of(self._connector, remote, request),
            forge_id=watch.forge_id_of(self._connector, request.project_id, request.iid),
            state=state_of(request.state, is_draft=request.draft),
            head_sha=request.sha,
            mergeable=mergeable_of(request),
            opened_at=request.created_at,
            merged_at=request.merged_at,
            merged_by=request.merge_user.username if request.merge_user and request.state == "merged" else None,
            remote=remote,
            number=request.iid,
            title=TITLES.plain(request.title),
            body=request.description,
            base_branch=request.target_branch,
            head_remote=await self._head_remote(remote, request),
            head_branch=request.source_branch,
        )

    async def _head_remote(self, remote: str, request: MergeRequest) -> str | None:
        if request.source_project_id == request.project_id:
            return remote
        if request.source_project_id is None:
            return None
        fork = await self._api.find(Project, project_path(request.source_project_id))
        return f"{self._api.url}/{fork.path_with_namespace}" if fork else None
