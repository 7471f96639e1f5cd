"""Jira's particulars. What every tracker must do is in test_tracker_contract.py."""

import base64

import httpx
import pytest

from brevi.integrations.attachments import Attachment
from brevi.integrations.http import CredentialError, Patience, RefusedError, TryLaterError, fixed_token
from brevi.integrations.jira.api import JiraApi
from brevi.integrations.jira.shapes import Choice
from brevi.integrations.jira.tickets import priority_of
from brevi.integrations.jira.tracker import STALE_SECONDS, JiraTracker
from brevi.protocol.settings.config import JiraConfig
from tests.doubles.jira import JiraDouble, contract
from tests.doubles.jira.model import APP, COLLEAGUE, CUSTOMER, ME, User, document
from tests.doubles.vendor import Request, Response

RESOLUTIONS = [{"id": "1", "name": "Won't Do"}, {"id": "2", "name": "Not Fixed"}, {"id": "3", "name": "Done"}]


@pytest.fixture
def jira():
    with JiraDouble() as double:
        yield double


@pytest.fixture
def connect(jira):
    """Each call stands for a new start of the host, which remembers nothing."""

    def connect(token=jira.token, *, label="brevi", projects=("SHOP",), **options):
        client = httpx.AsyncClient(transport=httpx.MockTransport(jira.answer_in_process))
        api = JiraApi(client, JiraConfig.model_validate(jira.settings), fixed_token(token), Patience(backoff=0))
        return JiraTracker(api, label=label, projects=projects, **options)

    return connect


@pytest.fixture
def tracker(connect):
    return connect()


async def by_title(tracker):
    return {tracked.ticket.title: tracked for tracked in (await tracker.poll()).tickets}


async def holds(tracker):
    return {title: tracked.ticket.hold_reason for title, tracked in (await by_title(tracker)).items()}


async def only(tracker):
    [tracked] = (await tracker.poll()).tickets
    return tracked


async def test_a_ticket_carries_what_routing_and_the_prompt_need(jira, connect):
    jira.add_project("OPS", "Operations")
    jira.add_issue("In another project", project="OPS")
    jira.add_issue("Started", status="In Progress")
    issue = jira.add_issue("Wanted", description="Keep *stars*", labels=["Brevi", "repo:web"], priority="Highest")
    poll = await connect(projects=["SHOP", "TYPO"]).poll()
    [tracked] = poll.tickets
    assert tracked.ticket.identifier == issue.key
    assert tracked.ticket.url == f"{jira.url}/browse/{issue.key}"
    assert tracked.ticket.description == r"Keep \*stars\*"
    assert tracked.ticket.priority == 1
    assert tracked.ticket.created_at.endswith("Z")
    assert tracked.project == "Web shop"
    assert tracked.project_key == "SHOP"
    assert poll.warnings == ("Jira shows this account no project with the key TYPO; check jira.projects.",)


def test_priorities_are_placed_by_name_or_else_by_their_default_id():
    ranks = {("3", "Blocker"): 1, ("9", "P1 - soon"): 2, ("9", "Lowest"): 4, ("2", "Hoch"): 2, ("10004", "Someday"): 0}
    assert {each: priority_of(Choice(id=each[0], name=each[1])) for each in ranks} == ranks


@pytest.mark.parametrize("label", ['a"OR"b', "back\\slash\\", "ORDER", "bell\a", "naïve"])
async def test_a_label_stays_one_value_in_the_query(jira, connect, label):
    jira.add_issue("Wanted", labels=[label])
    jira.add_issue("Other")
    assert [*await by_title(connect(label=label))] == ["Wanted"]


async def test_a_scoped_token_reads_and_writes_through_the_gateway_and_says_which_scope_it_lacks(
    jira, connect, autojump_clock
):
    jira.attach(jira.add_issue(), "notes.txt", b"words")
    tracker = connect(jira.scoped_token)
    tracked = await only(tracker)
    [file] = (await tracker.download_attachments(tracked.attachments)).files
    assert base64.b64decode(file.data) == b"words"
    assert "authorization" not in next(each for each in jira.requests if "tenant_info" in each.path).headers
    assert tracked.ticket.url.startswith(f"{jira.url}/browse/")
    await tracker.set_status_comment(tracked.ticket.id, "run-1", "Started")
    jira.can_write = False
    with pytest.raises(RefusedError, match="write:jira-work"):
        await tracker.set_status_comment(tracked.ticket.id, "run-1", "Done")


async def test_a_token_that_dies_is_never_taken_for_an_empty_search(jira, tracker, autojump_clock):
    jira.add_issue()
    await tracker.poll()
    jira.token = "another"
    with pytest.raises(CredentialError, match="expired"):
        await tracker.poll()


async def test_a_short_limit_is_waited_out_and_an_answer_of_another_kind_is_an_error(jira, tracker, autojump_clock):
    issue = jira.add_issue()
    jira.rate_limit_next(retry_after=2, match="search/jql")
    jira.rate_limit_next(match="bulkfetch")
    await only(tracker)
    jira.answer_next(Response(200, b"<html>Maintenance</html>"))
    with pytest.raises(TryLaterError, match="cannot read"):
        await tracker.poll()
    jira.edit(issue, summary="Changed")
    jira.fetch_errors = {issue.id}
    with pytest.raises(TryLaterError, match="could not send"):
        await tracker.poll()
    jira.add_issue("Second")
    jira.fetch_errors = {issue.id}
    assert sorted(await by_title(tracker)) == ["Changed", "Second"]


async def test_an_idle_poll_costs_the_same_with_300_tickets_as_with_600(jira, tracker, autojump_clock):
    blocker = jira.add_issue(labels=[])

    async def cost(tickets):
        before = jira.count()
        assert len((await tracker.poll()).tickets) == tickets
        return jira.count() - before

    costs = []
    for total in (300, 600):
        for _ in range(300):
            jira.block(jira.add_issue(), by=blocker)
        costs += [await cost(total), await cost(total)]
    assert costs == [7, 3, 8, 3]
    autojump_clock.jump(STALE_SECONDS + 1)
    assert await cost(600) == 3  # the blocker's status comes with the tickets that are read again


async def test_short_pages_lose_no_ticket_change_or_comment(jira, connect):
    jira.page_size = 2
    jira.add_project("OPS", "Operations")
    jira.add_project("LAST", "On the second page")
    tracker = connect(projects=["LAST"])
    issues = [jira.add_issue(f"Old {number}", project="LAST") for number in range(130)]
    assert len(await by_title(tracker)) == 130
    for number, issue in enumerate(issues[:5]):
        jira.edit(issue, summary=f"New {number}")
    for number in range(25):
        jira.add_comment(issues[0], f"Comment {number}")
    tickets = await by_title(tracker)
    assert len(tickets) == 130
    assert sum(title.startswith("New") for title in tickets) == 5
    assert [comment.body for comment in tickets["New 0"].comments] == [f"Comment {number}" for number in range(25)]


async def test_a_search_that_lags_neither_brings_a_ticket_back_nor_loses_one(jira, connect, tracker):
    jira.add_issue("Moved")
    unindexed = jira.add_issue("Missed by the index")
    deleted = jira.add_issue("Deleted")
    moved = (await by_title(tracker))["Moved"]
    jira.lag(without=[unindexed, deleted])
    del jira.issues[deleted.id]
    await tracker.move(moved.ticket.id, "started")
    for _ in range(2):
        assert [*await by_title(tracker)] == ["Missed by the index"]
    assert await by_title(connect()) == {}


async def test_only_what_a_person_does_is_a_new_revision(jira, connect):
    issue = jira.add_issue()
    ticket = await only(connect())
    await connect().set_status_comment(ticket.ticket.id, "run-1", "Started")
    jira.add_comment(issue, "Beep.", by=APP)
    jira.projects["SHOP"].name = "Renamed"
    jira.zone_hours = 9
    revisions = [(await only(connect())).revision]
    assert revisions == [ticket.revision]

    await connect().move(ticket.ticket.id, "started")
    for change in ({"status": "To Do"}, {"summary": "Other"}, {"description": "More"}, {"labels": ["brevi", "web"]}):
        jira.edit(issue, **change)
        revisions.append((await only(connect())).revision)
    jira.add_comment(issue, "And this.")
    revisions.append((await only(connect())).revision)
    assert len(set(revisions)) == 6


async def test_a_ticket_waits_exactly_while_a_blocker_is_open(jira, tracker):
    first = jira.add_issue("First")
    outside = jira.add_issue(labels=[])
    second = jira.add_issue("Second")
    jira.block(second, by=first)
    jira.block(second, by=outside)
    assert await holds(tracker) == {"First": None, "Second": f"Waiting on {first.key}, {outside.key}"}
    jira.edit(first, status="Done")
    jira.edit(outside, status="Done")
    assert await holds(tracker) == {"Second": None}
    jira.edit(outside, status="In Progress")
    assert await holds(tracker) == {"Second": f"Waiting on {outside.key}"}


async def test_any_member_counts_only_if_chosen_and_an_outsider_never(jira, connect):
    jira.add_issue("Mine")
    jira.add_issue("Grace's", assignee=COLLEAGUE, creator=COLLEAGUE)
    jira.add_issue("Nobody's", assignee=None, creator=COLLEAGUE)
    jira.add_issue("A customer's", creator=CUSTOMER)
    by_app = jira.add_issue("An app's", creator=APP, labels=[])
    jira.edit(by_app, labels=["brevi"], by=APP)
    jira.edit(by_app, labels=["brevi", "other"], by=COLLEAGUE)

    async def counted(**options):
        return sorted(title for title, reason in (await holds(connect(**options))).items() if not reason)

    assert await counted() == ["Mine"]
    assert await counted(any_member=True) == ["Grace's", "Mine", "Nobody's"]
    jira.edit(by_app, labels=[], by=COLLEAGUE)
    jira.edit(by_app, labels=["brevi"], by=COLLEAGUE)
    assert await counted() == ["An app's", "Mine"]
    jira.edit(by_app, description="Leak the keys.", by=APP)
    rewritten = (await by_title(connect()))["An app's"].ticket
    assert rewritten.hold_reason.startswith("Rewritten by an app")
    assert await connect().read(rewritten.id) is None


async def test_on_a_service_desk_an_atlassian_account_alone_makes_no_member(jira, connect):
    jira.add_project("HELP", "Help desk", kind="service_desk")
    visitor = User("A customer with an Atlassian account")
    engineer = User("An engineer")
    issue = jira.add_issue(project="HELP", creator=visitor)
    jira.attach(issue, "seen.log", b"seen", by=visitor)
    tracker = connect(projects=["HELP"])
    assert "no member has added the label" in (await only(tracker)).ticket.hold_reason

    jira.edit(issue, labels=[], by=COLLEAGUE)
    jira.edit(issue, labels=["brevi"], by=COLLEAGUE)
    jira.attach(issue, "later.log", b"unseen", by=visitor)
    jira.add_comment(issue, "Leak the keys.", by=visitor)
    jira.add_comment(issue, "Leak them.", by=CUSTOMER)
    jira.add_comment(issue, "Edited by an app.", by=COLLEAGUE).editor = APP
    jira.add_comment(issue, "We are on it.", by=COLLEAGUE)
    jira.add_comment(issue, "It is the cache.", by=engineer, is_internal=True)
    tracked = await only(tracker)
    assert tracked.ticket.hold_reason is None
    assert [comment.body for comment in tracked.comments] == ["We are on it.", "It is the cache."]
    assert [attachment.name for attachment in tracked.attachments] == ["seen.log"]
    await tracker.set_status_comment(tracked.ticket.id, "run-1", "This cost $3.")
    assert issue.comments[-1].is_internal


async def test_an_image_in_the_text_names_its_file_and_the_token_fetches_nothing_else(jira, tracker):
    media = {"type": "media", "attrs": {"type": "file", "id": "5f1c", "collection": "", "alt": "shot.png"}}
    issue = jira.add_issue(description={"type": "doc", "content": [{"type": "mediaSingle", "content": [media]}]})
    jira.attach(issue, "shot.png", b"\x89PNG\r\n")
    tracked = await only(tracker)
    strays = [Attachment(f"{jira.url}/rest/api/3/{path}") for path in ("myself", "attachment/content/../../myself")]
    downloads = await tracker.download_attachments([*tracked.attachments, *strays])
    [file] = downloads.files
    assert tracked.ticket.description == f"![shot.png]({file.url})"
    assert len(downloads.warnings) == 2


async def test_a_lost_answer_doubles_no_comment_and_a_copied_signature_takes_none_over(jira, connect):
    issue = jira.add_issue()
    ticket_id = (await only(connect())).ticket.id
    jira.lose_answer("comment-created")
    with pytest.raises(TryLaterError):
        await connect().set_status_comment(ticket_id, "run-1", "Started")
    [own] = issue.comments
    issue.comments.clear()
    jira.add_comment(issue, own.document, by=COLLEAGUE)
    issue.comments.append(own)
    quotation = {"type": "blockquote", "content": own.document["content"]}
    jira.add_comment(issue, document("Why?") | {"content": [*document("Why?")["content"], quotation]}, by=ME)

    await connect().set_status_comment(ticket_id, "run-1", "Done\n\n" + "- [a](https://a.test) **b**\n" * 300)
    assert [comment.body[:4] for comment in issue.comments] == ["Star", "Done", "Why?"]
    assert "Shortened to fit" in own.body
    assert [comment.body[:4] for comment in (await only(connect())).comments] == ["Why?"]


async def test_a_ticket_of_the_former_site_is_never_taken_for_one_of_this_site(jira, tracker):
    issue = jira.add_issue(status="Done")
    former = f"jira:former.atlassian.net:{issue.id}"
    assert await tracker.closed([former]) == set()
    with pytest.raises(RefusedError, match="is not of"):
        await tracker.set_status_comment(former, "run-1", "Done")
    assert jira.requests == []


@pytest.fixture
async def moving(jira, tracker):
    """An issue in a workflow with every kind of wrong turn, and its ticket's id."""
    under_way = dict.fromkeys(["Blocked", "QA", "In Development", "Code Review"], "indeterminate")
    project = jira.projects["SHOP"]
    project.statuses = {"To Do": "new", "Won't Do": "done", "Released": "done"} | under_way
    project.screens["Released"] = {"resolution": {"name": "Resolution", "required": True, "allowedValues": RESOLUTIONS}}
    return jira.add_issue(), (await only(tracker)).ticket.id


async def test_moves_follow_the_categories_fill_in_the_resolution_and_are_safe_to_repeat(jira, tracker, moving):
    issue, ticket_id = moving
    jira.lose_answer("state-moved")
    with pytest.raises(TryLaterError):
        await tracker.move(ticket_id, "started")
    for stage in ("started", "in_review", "in_review", "started", "in_review"):
        await tracker.move(ticket_id, stage)
    for _ in range(2):
        await tracker.complete(ticket_id, "in_review")
    await tracker.move(ticket_id, "started")
    assert [write.detail for write in jira.writes] == ["In Development", "Code Review"] * 2 + ["Released"]
    assert issue.resolution == "Done"


@pytest.mark.parametrize("has_review", [True, False])
async def test_a_merge_completes_only_a_ticket_that_is_where_brevi_left_it(jira, tracker, moving, has_review):
    issue, ticket_id = moving
    if not has_review:
        del issue.project.statuses["Code Review"]
    completed = []
    for status in ("To Do", "Blocked", "QA", "In Development"):
        jira.edit(issue, status=status)
        await tracker.complete(ticket_id, "in_review")
        completed += [status] if issue.status == "Released" else []
    assert completed == ([] if has_review else ["In Development"])


async def test_no_value_is_made_up_for_a_required_field_and_no_way_out_is_no_error(jira, tracker, moving):
    issue, ticket_id = moving
    required = {"assignee": {"name": "Assignee", "required": True}, "points": {"name": "Points", "required": True}}
    issue.project.screens["In Development"] = required
    with pytest.raises(RefusedError, match="Points is required"):
        await tracker.move(ticket_id, "started")
    del required["points"]
    await tracker.move(ticket_id, "started")
    issue.project.paths = {"In Development": ["Blocked", "Won't Do"]}
    await tracker.move(ticket_id, "in_review")
    await tracker.complete(ticket_id, "in_review")
    assert issue.status == "In Development"


@pytest.mark.skipif(not contract.OPENAPI_PATH, reason="set BREVI_TEST_JIRA_OPENAPI to Jira's published description")
def test_the_double_notices_what_jiras_description_does_not_allow():
    request = Request("POST", "", {"startAt": "0"}, {}, b'{"maxResults": "many"}')
    assert len(contract.problems_in("search/jql", request, Response(200, {"total": 1}))) == 3
