"""GitHub's GraphQL API: the published schema, executed over the double's state."""

from collections import Counter
from functools import lru_cache

from graphql import GraphQLError, execute_sync, parse, validate

from tests.doubles.github import contract, merge_rules, views
from tests.doubles.github.model import VIEWER, Checks, Issue, Pull, Thread

EVENT_TYPES = {"LabeledEvent": "LABELED_EVENT", "RenamedTitleEvent": "RENAMED_TITLE_EVENT"}


def execute(github, body):
    """The answer, and its cost: a point for every hundred connections that were read."""
    document, errors = _compile(body["query"])
    if errors:
        return {"errors": [{"message": error.message} for error in errors]}, 1
    connections = []
    result = execute_sync(
        contract.graphql_schema(), document, Root(github), connections, variable_values=body.get("variables")
    )
    github.defects += [repr(error) for error in result.errors or () if not error.extensions]
    errors = [{"message": error.message, "path": error.path, **error.extensions} for error in result.errors or ()]
    return {"data": result.data} | ({"errors": errors} if errors else {}), max(round(len(connections) / 100), 1)


@lru_cache
def _compile(query):
    document = parse(query)
    return document, validate(contract.graphql_schema(), document)


def failure(kind, message):
    return GraphQLError(message, extensions={"type": kind})


def page(items, view, first=None, last=None, after=None):
    size = first or last
    if not size or size > 100:
        raise failure("EXCESSIVE_PAGINATION", "A connection needs `first` or `last`, from 1 to 100")
    start = max(len(items) - size, 0) if last else int(after or 0)
    info = {"hasNextPage": start + size < len(items), "endCursor": str(start + size)}
    return {"nodes": [view(item) for item in items[start : start + size]], "totalCount": len(items), "pageInfo": info}


def connection(items, view):
    def resolve(info, **paging):
        info.context.append(items)
        return page(items, view, **paging)

    return resolve


class Root:
    """graphql-core resolves each top-level field to the method of its name."""

    def __init__(self, github):
        self._github = github

    def node(self, _info, id):  # noqa: A002
        item = self._find(id, Issue | Pull)
        return _issue(item) if isinstance(item, Issue) else _pull(item)

    def nodes(self, info, ids):
        if len(ids) > 100:
            raise failure("ARGUMENT_LIMIT", "At most 100 node ids may be given")
        return [self._node_or_error(info, node_id) for node_id in ids]

    def repository(self, _info, owner, name, **_options):
        [repo] = [repo for repo in self._github.repos if repo.name == f"{owner}/{name}"]

        def ref(_info, qualifiedName):  # noqa: N803
            is_signed = qualifiedName.removeprefix("refs/heads/") in repo.signed_branches
            return {"refUpdateRule": {"requiresSignatures": True} if is_signed else None}

        return {"ref": ref}

    def _node_or_error(self, info, node_id):
        try:
            return self.node(info, node_id)
        except GraphQLError as error:
            return error  # the others are still answered

    def markPullRequestReadyForReview(self, _info, input):  # noqa: A002, N802
        return self._set_draft(input["pullRequestId"], False, "pull-ready")

    def convertPullRequestToDraft(self, _info, input):  # noqa: A002, N802
        return self._set_draft(input["pullRequestId"], True, "pull-drafted")

    def resolveReviewThread(self, _info, input):  # noqa: A002, N802
        return self._set_resolved(input["threadId"], True, "thread-resolved")

    def unresolveReviewThread(self, _info, input):  # noqa: A002, N802
        return self._set_resolved(input["threadId"], False, "thread-unresolved")

    def _set_draft(self, node_id, draft, kind):
        pull = self._find(node_id, Pull)
        if pull.state != "open":
            raise failure("UNPROCESSABLE", "Pull request is closed")
        if draft and not pull.repo.allows_drafts:
            raise failure("UNPROCESSABLE", "Draft pull requests are not supported in this repository.")
        pull.draft = draft
        pull.touch()
        self._github.wrote(kind, pull)
        return {"pullRequest": _pull(pull)}

    def _set_resolved(self, node_id, resolved, kind):
        thread = self._find(node_id, Thread)
        thread.resolved = resolved
        self._github.wrote(kind, thread)
        return {"thread": _thread(thread)}

    def _find(self, node_id, kind):
        for repo in self._github.reachable_repos:
            nodes = {item.node_id: item for item in repo.conversations}
            nodes |= {thread.id: thread for pull in repo.pulls for thread in pull.threads}
            if isinstance(nodes.get(node_id), kind):
                return nodes[node_id]
        raise failure("NOT_FOUND", f"Could not resolve to a node with the global id of '{node_id}'")


def _actor(login):
    if not login:
        return login
    account = views.user(login)
    actor = {"__typename": account["type"], "login": login.removesuffix("[bot]")}
    return actor | {"databaseId": account["id"], "isViewer": login == VIEWER}


def _comment(comment):
    return {
        "fullDatabaseId": str(comment.id),
        "body": comment.body,
        "createdAt": comment.created_at,
        "isMinimized": comment.minimized,
        "state": "PENDING" if comment.pending else "SUBMITTED",
        "author": _actor(comment.author),
    }


def _version(version):
    deleted_at = version.at if version.deleted else None
    return {"editedAt": version.at, "deletedAt": deleted_at, "diff": "deleted" if version.deleted else version.body}


def _issue(issue):
    def timeline(_info, **arguments):
        kinds = arguments.pop("itemTypes", EVENT_TYPES.values())
        events = [event for event in issue.events if EVENT_TYPES[event["__typename"]] in kinds]
        return page(events, lambda event: event | {"actor": _actor(event.get("actor"))}, **arguments)

    edited = len(issue.versions) > 1
    return {
        "__typename": "Issue",
        "id": issue.node_id,
        "title": issue.title,
        "body": issue.body or "",
        "createdAt": issue.created_at,
        "lastEditedAt": issue.versions[-1].at if edited else None,
        "userContentEdits": connection(issue.versions[::-1] if edited else [], _version),
        "timelineItems": timeline,
        "comments": connection(issue.comments, _comment),
    }


def _thread(thread):
    return {
        "id": thread.id,
        "path": thread.path,
        "line": None if thread.outdated else thread.line,
        "isOutdated": thread.outdated,
        "isResolved": thread.resolved,
        "comments": connection(thread.comments, lambda comment: _comment(comment) | {"diffHunk": thread.diff_hunk}),
    }


def _review(review):
    return {"body": review.body, "state": review.state, "commit": {"oid": review.commit}}


def _counts(states):
    return [{"state": state.upper(), "count": count} for state, count in Counter(states).items()]


def _commit(repo, sha):
    checks = repo.checks.get(sha, Checks())

    def rollup(_info):
        if not repo.shows_checks:
            raise failure("FORBIDDEN", "Resource not accessible by personal access token")
        contexts = {
            "checkRunCountsByState": _counts(run["conclusion"] or run["status"] for run in checks.runs),
            "statusContextCountsByState": _counts(status["state"] for status in checks.statuses),
        }
        return checks.rollup and {"state": checks.rollup, "contexts": contexts}

    def context(_info, name):
        return next(({"state": each["state"].upper()} for each in checks.statuses if each["context"] == name), None)

    def status(_info):
        if not repo.shows_statuses:
            raise failure("FORBIDDEN", "Resource not accessible by personal access token")
        return {"context": context} if checks.statuses else None

    return {"__typename": "Commit", "oid": sha, "statusCheckRollup": rollup, "status": status}


def _pull(pull):
    def verdicts(info, writersOnly=False, **paging):  # noqa: N803
        standing = merge_rules.standing_verdicts(pull, writers_only=writersOnly)
        return connection(standing, _review)(info, **paging)

    return {
        "__typename": "PullRequest",
        "id": pull.node_id,
        "url": pull.url,
        "closed": pull.state == "closed",
        "isDraft": pull.draft,
        "createdAt": pull.created_at,
        "updatedAt": pull.updated_at,
        "mergedAt": pull.merged_at,
        "mergedBy": _actor(pull.merged_by),
        "mergeable": lambda _info: {None: "UNKNOWN", True: "MERGEABLE", False: "CONFLICTING"}[pull.ask_mergeable()],
        "headRefOid": pull.head_sha,
        "headRef": {"target": _commit(pull.repo, pull.head_sha)},
        "statusCheckRollup": _commit(pull.repo, pull.head_sha)["statusCheckRollup"],
        "baseRef": {"target": _commit(pull.repo, pull.base_sha)},
        "comments": connection(pull.comments, _comment),
        "reviews": connection(pull.all_reviews, _review),
        "latestOpinionatedReviews": verdicts,
        "mergeStateStatus": lambda _info: merge_rules.merge_state(pull, pull.is_mergeable).upper(),
        "reviewThreads": connection(pull.threads, _thread),
    }
