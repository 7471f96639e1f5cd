"""GitHub's REST routes, each named by its path in the published description."""

import re
from fnmatch import fnmatch
from urllib.parse import unquote, urlencode

from tests.doubles.github import merge_rules, views
from tests.doubles.github.model import Checks
from tests.doubles.vendor import AnswerNowError, Response

REPO = "/repos/{owner}/{repo}"
PULL = REPO + "/pulls/{pull_number}"
ISSUE = REPO + "/issues/{issue_number}"
LIMITS = {"title": 256, "body": 65_536}
REVIEW_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED", None: "PENDING"}
ROUTES = []


def route(method, template):
    def group(match):
        if match[1] in ("branch", "ref"):  # the description marks these `x-multi-segment`
            return f"(?P<{match[1]}>.+)"
        return f"(?P<{match[1]}>" + (r"\d+" if match[1].endswith(("_number", "_id")) else "[^/]+") + ")"

    def register(handler):
        ROUTES.append((method, template, re.compile(re.sub(r"\{(\w+)\}", group, template)), handler))
        return handler

    return register


def refuse(status, message, *errors):
    raise AnswerNowError(Response(status, {"message": message} | ({"errors": list(errors)} if errors else {})))


def invalid(message):
    refuse(422, "Validation Failed", {"resource": "PullRequest", "code": "custom", "message": message})


def require_permission(is_granted):
    if not is_granted:
        refuse(403, "Resource not accessible by personal access token")


def found(items):
    return next(iter(items), None) or refuse(404, "Not Found")


class Call:
    """One request, and the things that its path names."""

    def __init__(self, github, request, repo, parameters):
        self.github = github
        self.request = request
        self.repo = repo
        self.query = request.query
        self.parameters = {name: unquote(value) for name, value in parameters.items()}

    @property
    def body(self):
        body = self.request.json
        for name, limit in LIMITS.items():
            if len(body.get(name) or "") > limit:
                invalid(f"{name} is too long (maximum is {limit} characters)")
        return body

    @property
    def text(self):
        return self.body["body"] if self.body["body"].strip() else invalid("Body cannot be blank")

    @property
    def issue(self):
        issue = found(item for item in self.repo.conversations if item.number == int(self.parameters["issue_number"]))
        return refuse(410, "This issue was deleted") if getattr(issue, "deleted", False) else issue

    @property
    def pull(self):
        return found(pull for pull in self.repo.pulls if pull.number == int(self.parameters["pull_number"]))

    @property
    def review_comment(self):
        """The thread and the comment."""
        wanted = int(self.parameters["comment_id"])
        threads = (thread for pull in self.repo.pulls for thread in pull.threads)
        return found((thread, comment) for thread in threads for comment in thread.comments if comment.id == wanted)

    def page(self, items, view=dict):
        size = min(int(self.query.get("per_page", 30)), 100)
        number = int(self.query.get("page", 1))
        response = Response(200, [view(item) for item in items[(number - 1) * size : number * size]])
        if number * size < len(items):
            following = f"{self.github.url}{self.request.path}?{urlencode(self.query | {'page': number + 1})}"
            response.headers["Link"] = f'<{following}>; rel="next"'
        return response

    def in_state(self, items):
        return [item for item in items if self.query.get("state", "open") in ("all", item.state)]


@route("GET", "/user")
def get_user(call):
    return Response(200, views.user(call.github.viewer) | {"name": call.github.viewer_name, "email": None})


@route("GET", "/user/emails")
def list_emails(call):
    return call.page(call.github.emails, lambda each: dict(zip(("email", "primary", "verified"), each, strict=True)))


@route("GET", "/user/memberships/orgs")
def list_memberships(call):
    memberships = call.github.memberships
    return call.page([*memberships], lambda name: {"state": memberships[name], "organization": {"login": name}})


@route("GET", "/user/teams")
def list_teams(call):
    return call.page(call.github.teams, lambda team: {"organization": {"login": team[0]}, "slug": team[1]})


@route("GET", "/user/repos")
def list_repos(call):
    repos = sorted(call.github.repos, key=lambda repo: repo.name)
    if call.query.get("sort") == "pushed":
        repos.sort(key=lambda repo: repo.pushed_at or "", reverse=True)
    return call.page(repos, views.repository)


@route("GET", REPO)
def get_repo(call):
    return Response(200, views.whole_repository(call.repo))


@route("GET", REPO + "/rules/branches/{branch}")
def list_branch_rules(call):
    if call.repo.rulesets is None:
        refuse(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
    rulesets = [each for each in call.repo.rulesets if fnmatch(call.parameters["branch"], each.branches)]
    return call.page([rule | {"ruleset_id": each.id} for each in rulesets for rule in each.rules])


@route("GET", REPO + "/rulesets/{ruleset_id}")
def get_ruleset(call):
    ruleset = found(each for each in call.repo.rulesets if each.id == int(call.parameters["ruleset_id"]))
    return Response(200, {"id": ruleset.id, "current_user_can_bypass": ruleset.bypass})


@route("GET", REPO + "/collaborators/{username}/permission")
def get_permission(call):
    if not call.github.app_token and call.repo.permissions[call.github.viewer] == "read":
        refuse(403, "Must have push access to view collaborator permission.")
    login = call.parameters["username"]
    if login.endswith("[bot]"):
        refuse(404, f"{login} is not a user")
    return Response(200, {"permission": call.repo.permissions.get(login, "read"), "user": views.user(login)})


@route("GET", REPO + "/issues")
def list_issues(call):
    wanted = {name.lower() for name in call.query.get("labels", "").split(",") if name}
    items = [
        item
        for item in call.in_state(call.repo.conversations[::-1])
        if wanted <= {name.lower() for name in item.labels} and not getattr(item, "deleted", False)
    ]
    return call.page(items, views.issue)


@route("GET", ISSUE)
def get_issue(call):
    return Response(200, views.issue(call.issue))


@route("PATCH", ISSUE)
def edit_issue(call):
    if call.body["state"] == "closed":
        call.issue.close()
    return Response(200, views.issue(call.issue))


@route("GET", ISSUE + "/dependencies/blocked_by")
def list_blockers(call):
    return call.page(call.issue.blocked_by, views.issue)


@route("GET", ISSUE + "/comments")
def list_comments(call):
    return call.page(call.issue.comments, views.comment)


@route("POST", ISSUE + "/comments")
def create_comment(call):
    comment = call.issue.comment(call.text, by=call.github.actor)
    call.github.wrote("comment-created", call.issue, comment.body)
    return Response(201, views.comment(comment))


@route("PATCH", REPO + "/issues/comments/{comment_id}")
def edit_comment(call):
    wanted = int(call.parameters["comment_id"])
    item, comment = found((item, c) for item in call.repo.conversations for c in item.comments if c.id == wanted)
    comment.body = call.text
    item.touch()
    call.github.wrote("comment-edited", item, comment.body)
    return Response(200, views.comment(comment))


@route("GET", REPO + "/pulls")
def list_pulls(call):
    pulls = call.in_state(call.repo.pulls[::-1])
    if ":" in call.query.get("head", ""):  # GitHub ignores a head without its owner
        pulls = [pull for pull in pulls if call.query["head"] == f"{pull.head_repo.owner}:{pull.head}"]
    if call.query.get("sort") == "updated":
        pulls.sort(key=lambda pull: pull.updated_at, reverse=call.query.get("direction") == "desc")
    return call.page(pulls, views.listed_pull)


@route("POST", REPO + "/pulls")
def create_pull(call):
    repo = call.repo
    body = call.body
    branches = call.repo.branches
    head = body["head"].removeprefix(f"{repo.owner}:")
    base = body["base"]
    for name, valid in {"head": head in branches, "base": base in branches, "title": body.get("title")}.items():
        if not valid:
            refuse(422, "Validation Failed", {"resource": "PullRequest", "field": name, "code": "invalid"})
    _refuse_second_pull(repo, head, base)
    if repo.git.is_ancestor(branches[head], branches[base]):
        invalid(f"No commits between {base} and {head}")
    if body.get("draft") and not repo.allows_drafts:
        invalid("Draft pull requests are not supported in this repository.")
    pull = repo.add_pull(head, title=body["title"], body=body.get("body"), base=base, draft=body.get("draft", False))
    pull.author = call.github.actor
    call.github.wrote("pull-created", pull)
    return Response(201, views.whole_pull(pull))


def _refuse_second_pull(repo, head, base):
    if any((pull.state, pull.head_repo, pull.head, pull.base) == ("open", repo, head, base) for pull in repo.pulls):
        invalid(f"A pull request already exists for {repo.owner}:{head}.")


@route("GET", PULL)
def get_pull(call):
    return Response(200, views.whole_pull(call.pull))


@route("PATCH", PULL)
def edit_pull(call):
    pull = call.pull
    body = call.body
    if pull.state == "closed" and body.get("state") == "open":
        _check_reopening(pull)
    pull.title = body.get("title", pull.title)
    pull.body = body.get("body", pull.body)
    pull.state = body.get("state", pull.state)
    pull.touch()
    pull.follow_branches()
    call.github.wrote({"open": "pull-reopened", "closed": "pull-closed", None: "pull-edited"}[body.get("state")], pull)
    return Response(200, views.whole_pull(pull))


def _check_reopening(pull):
    if pull.merged_at:
        invalid("state cannot be changed. The pull request has been merged.")
    head = pull.head_repo.branches.get(pull.head)
    if not (head and pull.head_repo.git.is_ancestor(pull.head_sha, head)):
        invalid(f"state cannot be changed. The {pull.head} branch was force-pushed or recreated.")
    _refuse_second_pull(pull.repo, pull.head, pull.base)


@route("PUT", PULL + "/merge")
def merge_pull(call):
    pull = call.pull
    if call.body.get("sha", pull.head_sha) != pull.head_sha:
        refuse(409, "Head branch was modified. Review and try the merge again.")
    if pull.draft:
        refuse(405, "Pull Request is still a draft")
    if violations := pull.state == "open" and merge_rules.refusal(pull):
        refuse(405, violations)
    sha = pull.state == "open" and pull.merge(call.body.get("merge_method", "merge"))
    if not sha:
        refuse(405, "Pull Request is not mergeable")
    call.github.wrote("pull-merged", pull, call.github.actor)
    return Response(200, {"sha": sha, "merged": True, "message": "Pull Request successfully merged"})


@route("GET", PULL + "/files")
def list_files(call):
    return call.page(call.repo.git.changes(call.pull.base_sha, call.pull.head_sha)[:3000])


@route("GET", PULL + "/commits")
def list_commits(call):
    return call.page(call.repo.git.log(call.pull.base_sha, call.pull.head_sha)[:250], views.commit)


@route("GET", PULL + "/reviews")
def list_reviews(call):
    return call.page(call.pull.all_reviews, views.review)


@route("POST", PULL + "/reviews")
def create_review(call):
    event = call.body.get("event")
    text = call.body.get("body", "")
    if event in ("APPROVE", "REQUEST_CHANGES") and call.pull.author == call.github.actor:
        verb = "approve" if event == "APPROVE" else "request changes on"
        refuse(422, "Unprocessable Entity", f"Review Can not {verb} your own pull request")
    if event in ("COMMENT", "REQUEST_CHANGES") and not text:
        refuse(422, "Unprocessable Entity", "Body is required")
    review = call.pull.review(text, state=REVIEW_STATES[event], by=call.github.actor)
    call.github.wrote("review-created", call.pull, text)
    return Response(200, views.review(review))


@route("GET", PULL + "/comments")
def list_review_comments(call):
    comments = [(thread, comment) for thread in call.pull.threads for comment in thread.comments if not comment.pending]
    return call.page(sorted(comments, key=lambda pair: pair[1].id), lambda pair: views.review_comment(*pair))


@route("GET", REPO + "/pulls/comments/{comment_id}")
def get_review_comment(call):
    return Response(200, views.review_comment(*call.review_comment))


@route("POST", PULL + "/comments/{comment_id}/replies")
def create_reply(call):
    thread, comment = call.review_comment
    if thread not in call.pull.threads or comment is not thread.comments[0]:
        refuse(404, "Parent comment not found")
    if any(each.state == "PENDING" and each.author == call.github.actor for each in call.pull.all_reviews):
        message = "user_id can only have one pending review per pull request"
        refuse(422, "Validation Failed", {"resource": "PullRequestReview", "code": "custom", "message": message})
    reply = call.pull.reply(thread, call.text, by=call.github.actor)
    call.github.wrote("reply-created", call.pull, reply.body)
    return Response(201, views.review_comment(thread, reply))


@route("GET", REPO + "/commits/{ref}/check-runs")
def list_check_runs(call):
    require_permission(call.repo.shows_checks)
    runs = call.repo.checks.get(call.parameters["ref"], Checks()).runs
    page = call.page(runs)
    return Response(200, {"total_count": len(runs), "check_runs": page.body}, page.headers)


@route("GET", REPO + "/commits/{ref}/status")
def get_combined_status(call):
    require_permission(call.repo.shows_statuses)
    statuses = call.repo.checks.get(call.parameters["ref"], Checks()).statuses
    states = {status["state"] for status in statuses}
    state = "failure" if states & {"error", "failure"} else "success" if states == {"success"} else "pending"
    page = call.page(statuses)
    return Response(200, {"state": state, "total_count": len(statuses), "statuses": page.body}, page.headers)


@route("POST", REPO + "/statuses/{sha}")
def create_status(call):
    require_permission(call.repo.may_post_statuses)
    sha = call.parameters["sha"]
    body = call.body
    if len(body["description"]) > 140:
        invalid("description is too long (maximum is 140 characters)")
    call.repo.add_status(sha, body["context"], body["state"], description=body["description"], url=body["target_url"])
    call.github.wrote("status-created", call.repo, (sha, body["state"]))
    return Response(201, call.repo.checks[sha].statuses[-1])


@route("GET", REPO + "/actions/runs")
def list_workflow_runs(call):
    require_permission(call.repo.shows_actions)
    jobs = [job for job in call.repo.jobs[::-1] if call.query.get("head_sha") in (None, job.sha)]
    page = call.page(jobs, views.workflow_run)
    return Response(200, {"total_count": len(jobs), "workflow_runs": page.body}, page.headers)


@route("GET", REPO + "/actions/runs/{run_id}/jobs")
def list_jobs(call):
    job = found(job for job in call.repo.jobs if job.run_id == int(call.parameters["run_id"]))
    return Response(200, {"total_count": 1, "jobs": [views.job(job)]})


@route("POST", REPO + "/actions/runs/{run_id}/rerun-failed-jobs")
def rerun_failed_jobs(call):
    require_permission(call.repo.may_rerun)
    job = found(job for job in call.repo.jobs if job.run_id == int(call.parameters["run_id"]))
    if job.check_run["conclusion"] is None:
        refuse(403, "This workflow is already running")
    call.repo.rerun_job(job)
    call.github.wrote("job-rerun", job)
    return Response(201, {})


@route("GET", REPO + "/actions/jobs/{job_id}/logs")
def download_log(call):
    job = found(job for job in call.repo.jobs if job.id == int(call.parameters["job_id"]))
    if job.log is None:
        refuse(410, "Gone")
    raise AnswerNowError(Response(302, headers={"Location": call.github.store_elsewhere(job.log.encode())}))
