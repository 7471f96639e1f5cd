"""A loopback Linear.

    with LinearDouble() as linear:
        issue = linear.add_issue("Fix the form", labels=["brevi", "repo:web"])
        config = {"linear": linear.settings}
        ...
        assert (issue.state, len(issue.comments)) == ("In Review", 1)

Kinds of write: state-moved, comment-created, comment-edited, token-refreshed.
"""

from datetime import UTC, datetime
from functools import lru_cache

from graphql import GraphQLError, execute_sync, parse, validate

from brevi.system.clock import format_time
from tests.doubles.linear import graph
from tests.doubles.linear.model import VIEWER, WORKFLOW, Comment, Issue, new_id
from tests.doubles.linear.oauth import OAuthServer
from tests.doubles.vendor import Response, VendorDouble, locked

MAX_COMPLEXITY = 10_000
# The lower of the figures for API keys and for OAuth.
HOURLY_BUDGET = {"Requests": 2500, "Complexity": 2_000_000}


class LinearDouble(VendorDouble):
    api_key = "lin_api_0123456789abcdefTESTONLY"
    viewer = VIEWER

    def __init__(self):
        super().__init__()
        self.issues = []
        self.projects = []
        self.renamed = {}  # labels and projects, from their first name to their present one
        self.workflow = list(WORKFLOW)
        self.oauth = OAuthServer(self)
        self.points_spent = 0
        self.remaining = dict(HOURLY_BUDGET)
        self._refilled_at = self.now()
        self._last_stamp = 0
        self._uploads = {}

    @property
    def settings(self):
        """The `linear` section of config.json."""
        return {"apiKey": self.api_key, "apiUrl": f"{self.url}/graphql", "webUrl": self.url, "uploadsUrl": self.url}

    @locked
    def add_issue(self, title="Fix the form", description=None, **fields):
        """By default it is eligible. `fields` are those of `Issue`, such as state="Done" or assignee=None."""
        now = self._stamp()
        team = fields.pop("team", "ENG")
        defaults = {"state": "Todo", "labels": ["brevi"], "assignee": VIEWER, "project": None, "priority": 0}
        fields = {"blocked_by": [], "created_at": now, "updated_at": now} | defaults | fields
        issue = Issue(f"{team}-{len(self.issues) + 1}", title, description, team, **fields)
        self.issues.append(issue)
        if issue.project and issue.project not in self.projects:
            self.projects.append(issue.project)
        return issue

    @locked
    def edit(self, issue, **fields):
        """As a person would, so `updatedAt` moves."""
        if fields.get("state", issue.state) != issue.state:
            issue.stays.append(new_id())
        for name, value in fields.items():
            assert hasattr(issue, name), name
            setattr(issue, name, value)
        issue.updated_at = self._stamp()

    def delete(self, issue):
        self.edit(issue, archived_at=self._stamp())

    @locked
    def add_comment(self, issue, body, *, author=VIEWER, by_app=False):
        issue.comments.append(Comment(new_id(), body, author, self._stamp(), by_app))
        self.edit(issue)
        return issue.comments[-1]

    def add_upload(self, data):
        """Returns its URL, which needs the API's credential."""
        path = f"/uploads/{new_id()}"
        self._uploads[path] = data
        return self.url + path

    def rate_limit_next(self, count=1, *, retry_after=None):
        response = _rate_limited()
        if retry_after is not None:
            response.headers["Retry-After"] = retry_after
        self.answer_next(response, count)

    def handle(self, request):
        match request.method, request.path:
            case "GET", "/oauth/authorize":
                return self.oauth.authorize(request)
            case "POST", "/oauth/token":
                return self.oauth.token(request)
            case "POST", "/graphql":
                return self._refusal(request) or self._execute(request.json)
            case "GET", path if path in self._uploads:
                return self._refusal(request) or Response(200, self._uploads[path])
        return Response(404, b"Not Found")

    def _stamp(self):
        self._last_stamp = max(self._last_stamp + 0.002, self.now())
        return format_time(datetime.fromtimestamp(self._last_stamp, UTC))

    def _refusal(self, request):
        header = request.headers.get("authorization", "")
        if header.startswith("Bearer lin_api_"):
            return _failure(400, "An API key takes no Bearer prefix", "invalid input", "INPUT_ERROR")
        if header == self.api_key or (header.startswith("Bearer ") and self.oauth.accepts(header[len("Bearer ") :])):
            return None
        message = "Authentication required, not authenticated"
        return _failure(401, message, "authentication error", "AUTHENTICATION_ERROR")

    def _execute(self, body):
        variables = body.get("variables") or {}
        try:
            document = _compile(body["query"])
            points = graph.complexity(document, variables)
        except GraphQLError as error:
            return _failure(400, error.message, "graphql error", "GRAPHQL_VALIDATION_FAILED")
        if points > MAX_COMPLEXITY:
            return _failure(400, f"Query too complex: {points}", "invalid input", "INPUT_ERROR")
        if not self._spend({"Requests": 1, "Complexity": points}):
            return _rate_limited()
        self.points_spent += points
        result = execute_sync(graph.schema(), document, graph.Root(self), variable_values=variables)
        self.defects += [repr(error) for error in result.errors or () if not error.extensions]
        headers = {f"X-RateLimit-{name}-Remaining": int(left) for name, left in self.remaining.items()}
        return Response(200, result.formatted, headers | {"X-Complexity": points})

    def _spend(self, costs):
        hours = (self.now() - self._refilled_at) / 3600
        self._refilled_at = self.now()
        for name, budget in HOURLY_BUDGET.items():
            self.remaining[name] = min(budget, self.remaining[name] + hours * budget)
        if any(self.remaining[name] < cost for name, cost in costs.items()):
            return False
        for name, cost in costs.items():
            self.remaining[name] -= cost
        return True


@lru_cache
def _compile(query):
    document = parse(query)
    if errors := validate(graph.schema(), document):
        raise errors[0]
    return document


def _failure(status, message, kind, code):
    return Response(status, {"errors": [{"message": message, "extensions": {"type": kind, "code": code}}]})


def _rate_limited():
    return _failure(400, "Rate limit exceeded", "ratelimited", "RATELIMITED")
