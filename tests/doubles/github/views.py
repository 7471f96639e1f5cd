"""The double's state in the shapes of GitHub's REST API."""

import zlib

from tests.doubles.github.merge_rules import merge_state
from tests.doubles.github.model import Pull


def user(login):
    number = zlib.crc32(login.encode()) >> 1  # GraphQL gives it as a signed Int
    return {"login": login, "id": number, "type": "Bot" if login.endswith("[bot]") else "User"}


def repository(repo):
    return {
        "id": repo.id,
        "full_name": repo.name,
        "owner": user(repo.owner),
        "private": repo.private,
        "default_branch": repo.default_branch,
        "description": None,
        "pushed_at": repo.pushed_at,
    }


def _conversation(item):
    return {
        "node_id": item.node_id,
        "number": item.number,
        "html_url": item.url,
        "title": item.title,
        "body": item.body or None,
        "state": item.state,
        "user": user(item.author),
        "labels": [{"name": name} for name in item.labels],
        "created_at": item.created_at,
        "updated_at": item.updated_at,
    }


def issue(item):
    view = _conversation(item) | {"comments": len(item.comments)}
    if isinstance(item, Pull):
        return view | {"pull_request": {"html_url": item.url}}
    still_open = sum(blocker.state == "open" for blocker in item.blocked_by)
    return view | {"issue_dependencies_summary": {"blocked_by": still_open, "total_blocked_by": len(item.blocked_by)}}


def listed_pull(pull):
    return _conversation(pull) | {
        "draft": pull.draft,
        "merged_at": pull.merged_at,
        "head": {"ref": pull.head, "sha": pull.head_sha, "repo": repository(pull.head_repo)},
        "base": {"ref": pull.base, "sha": pull.base_sha, "repo": repository(pull.repo)},
    }


def whole_pull(pull):
    files = pull.repo.git.changes(pull.base_sha, pull.head_sha)
    mergeable = pull.ask_mergeable()
    return listed_pull(pull) | {
        "merged": pull.merged_at is not None,
        "merged_by": pull.merged_by and user(pull.merged_by),
        "mergeable": mergeable,
        "mergeable_state": merge_state(pull, mergeable),
        "additions": sum(file["additions"] for file in files),
        "deletions": sum(file["deletions"] for file in files),
        "changed_files": len(files),
    }


def whole_repository(repo):
    rights = {"pull": True, "push": repo.permissions[repo.github.viewer] != "read"}
    if repo.github.app_token:  # these are a person's
        rights = dict.fromkeys(rights, False)
    pushed_at = repo.pushed_at or repo.created_at  # never null here, unlike in a list
    return repository(repo) | {"archived": repo.archived, "permissions": rights, "pushed_at": pushed_at}


def workflow_run(item):
    return {
        "id": item.run_id,
        "name": item.workflow,
        "workflow_id": zlib.crc32(item.workflow.encode()),
        "check_suite_id": item.run_id,
        "event": item.event,
        "run_attempt": item.attempt,
        "conclusion": item.check_run["conclusion"],
    }


def job(item):
    conclusion = item.check_run["conclusion"]
    steps = [("Check out", "success"), (item.step, conclusion)] if item.step else []
    return {
        "id": item.id,
        "run_id": item.run_id,
        "name": item.check_run["name"],
        "status": item.check_run["status"],
        "conclusion": conclusion,
        "html_url": item.check_run["html_url"],
        "workflow_name": item.workflow,
        "check_run_url": f"https://api.github.test/repos/acme/web/check-runs/{item.check_run['id']}",
        "steps": [{"name": name, "conclusion": end, "started_at": item.started_at} for name, end in steps],
    }


def comment(item):
    return {"id": item.id, "user": user(item.author), "body": item.body, "created_at": item.created_at}


def review_comment(thread, item):
    first = thread.comments[0]
    return comment(item) | {"path": thread.path} | ({} if item is first else {"in_reply_to_id": first.id})


def review(item):
    view = {"id": item.id, "user": user(item.author), "state": item.state, "body": item.body}
    view["commit_id"] = item.commit
    return view | ({} if item.state == "PENDING" else {"submitted_at": item.submitted_at})


def commit(entry):
    sha, author, date, message = entry
    return {"sha": sha, "author": None, "commit": {"message": message, "author": {"name": author, "date": date}}}
