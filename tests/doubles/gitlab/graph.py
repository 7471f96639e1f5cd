"""The double's GraphQL. Its resolvers answer through the small schema here, or through GitLab's own; see `contract`."""

from functools import cache
from pathlib import Path

from graphql import build_schema, graphql_sync

from tests.doubles.gitlab import contract

OWN_SCHEMA = """
type Query { projects(ids: [ID!]): Projects, project(fullPath: ID!): Project }
type Projects { nodes: [Project] }
type Project {
  id: ID!, fullPath: ID!
  mergeRequests(iids: [String!], first: Int): MergeRequests
  workItems(iid: String, first: Int): WorkItems
}
type MergeRequests { nodes: [MergeRequest] }
type MergeRequest {
  iid: String!, state: String!, draft: Boolean!, diffHeadSha: String, targetBranch: String!, mergeStatusEnum: String
  createdAt: String!, updatedAt: String!, mergedAt: String, userNotesCount: Int, headPipeline: Pipeline
  mergeUser: User, reviewers(first: Int): Reviewers
}
type Reviewers { nodes: [Reviewer] }
type Reviewer { username: String!, mergeRequestInteraction: Interaction }
type Interaction { reviewState: String }
enum JobStatus { FAILED }
type Pipeline {
  id: ID!, status: String!, project: Project
  jobs(statuses: [JobStatus!], retried: Boolean, first: Int): Jobs
}
type Jobs { nodes: [Job] }
type Job { name: String, allowFailure: Boolean! }
type WorkItems { nodes: [WorkItem] }
type WorkItem { widgets: [Widget!] }
union Widget = WorkItemWidgetDescription | WorkItemWidgetLabels
type WorkItemWidgetDescription { lastEditedAt: String, lastEditedBy: User }
type WorkItemWidgetLabels { allowsScopedLabels: Boolean }
type User { id: ID!, username: String! }
input RequestChanges { projectPath: ID!, iid: String! }
type Outcome { errors: [String!]! }
type Mutation { mergeRequestRequestChanges(input: RequestChanges!): Outcome }
"""


@cache
def schema_for(is_mutation):
    """A published schema that is older than the one mutation still checks the queries."""
    if contract.GRAPHQL:
        published = build_schema(Path(contract.GRAPHQL).read_text(), assume_valid=True)
        if not is_mutation or "mergeRequestRequestChanges" in published.mutation_type.fields:
            return published
    return build_schema(OWN_SCHEMA)


def execute(double, request):
    def projects(_info, ids, **_defaults):
        seen = [double.find_project(each.removeprefix("gid://gitlab/Project/")) for each in ids]
        return {"nodes": [_project(each) for each in seen if each]}

    def request_changes(_info, **arguments):
        pull = double.find_project(arguments["input"]["projectPath"]).pulls[int(arguments["input"]["iid"]) - 1]
        if double.viewer not in pull.reviewers:
            return {"errors": ["Reviewer not found"]}
        pull.review("", by=double.viewer)
        double.wrote("changes-requested", pull)
        return {"errors": []}

    root = {
        "projects": projects,
        "project": lambda _info, **arguments: _project(double.find_project(arguments["fullPath"])),
        "mergeRequestRequestChanges": request_changes,
    }
    schema = schema_for(request["query"].startswith("mutation"))
    result = graphql_sync(schema, request["query"], root, variable_values=request["variables"])
    assert not result.errors, result.errors
    return result.formatted


def _project(project):
    def merge_requests(_info, iids, first, **_defaults):
        return {"nodes": [_merge_request(each) for each in project.pulls if str(each.iid) in iids][:first]}

    def work_items(_info, iid, first, **_defaults):
        return {"nodes": [_work_item(each) for each in project.issues if str(each.iid) == iid][:first]}

    fields = {"mergeRequests": merge_requests, "workItems": work_items}
    return {"id": f"gid://gitlab/Project/{project.id}", "fullPath": project.path, **fields}


def _merge_request(pull):
    time = pull.double.graphql_time
    pipeline = pull.head_pipeline
    return {
        "iid": str(pull.iid),
        "state": pull.state,
        "draft": pull.draft,
        "diffHeadSha": pull.sha,
        "targetBranch": pull.target_branch,
        "mergeStatusEnum": pull.merge_status.upper(),
        "createdAt": time(pull.created_at),
        "updatedAt": time(pull.updated_at),
        "mergedAt": time(pull.merged_at),
        "mergeUser": pull.merged_by and {"username": pull.merged_by},
        "reviewers": {"nodes": [_reviewer(pull, name) for name in pull.reviewers]},
        "userNotesCount": pull.notes_count,
        "headPipeline": pipeline and _pipeline(pipeline),
    }


def _reviewer(pull, name):
    return {"username": name, "mergeRequestInteraction": {"reviewState": pull.review_states.get(name, "UNREVIEWED")}}


def _pipeline(pipeline):
    def jobs(_info, statuses, retried, first, **_defaults):
        ours = [job for job in pipeline.jobs if job.status.upper() in statuses and job.retried == retried]
        return {"nodes": [{"name": job.name, "allowFailure": job.allow_failure} for job in ours[:first]]}

    fields = {"status": pipeline.status.upper(), "project": _project(pipeline.project), "jobs": jobs}
    return {"id": f"gid://gitlab/Ci::Pipeline/{pipeline.id}", **fields}


def _work_item(issue):
    description = {"__typename": "WorkItemWidgetDescription"}
    if issue.last_edit:
        at, by = issue.last_edit
        editor = {"id": f"gid://gitlab/User/{issue.double.user(by).id}", "username": by}
        description |= {"lastEditedAt": issue.double.graphql_time(at), "lastEditedBy": editor}
    return {"widgets": [{"__typename": "WorkItemWidgetLabels"}, description]}
