"""Work through the dashboard: real Chromium, host, worker and sandbox, against the doubles."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser import button, confirm, go_to, new_page, region, save, serious_violations, sign_in
from tests.doubles.model_server import Delegate, Hold, ModelServer, Say, Shell
from tests.harness import TOKEN, Host, eventually
from tests.logins import saved
from tests.repos import make_remote

pytest_plugins = ["tests.browser"]

PROJECT = {"brevi.toml": 'verify = "grep hello greeting.txt"\n', "greeting.txt": "goodbye\n"}
FIX = "echo hello > greeting.txt; printf 'Say hello\\n\\nIt said goodbye.' > /out/summary.md"
MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="localStorage.ran=1"/>'
RECORD_VIDEO = """async () => {
    const canvas = document.body.appendChild(document.createElement("canvas")), pen = canvas.getContext("2d");
    const recorder = new MediaRecorder(canvas.captureStream(), { mimeType: "video/webm" }), parts = [];
    recorder.ondataavailable = ({ data }) => parts.push(data);
    recorder.start(20);
    while (new Blob(parts).size < 1000) {
        pen.fillRect(Math.random() * 300, Math.random() * 150, 9, 9);
        await new Promise(requestAnimationFrame);
    }
    await new Promise((done) => ((recorder.onstop = done), recorder.stop()));
    return [...new Uint8Array(await new Blob(parts).arrayBuffer())];
}"""


@pytest.fixture
def remote(tmp_path):
    return str(make_remote(tmp_path / "web.git", PROJECT)[0])


def scripted(command, remote, github=None):
    config = {"repos": {"web": {"remote": remote}}, "agent": {"command": "exec", "args": [command], "verifyRounds": 0}}
    return config | ({"github": github.settings} if github else {})


def expect_state(page, state):
    expect(page.locator(".summary .badge").first).to_have_text(state)


def test_from_an_empty_home_to_a_proven_change_and_through_a_restart(page, home, tmp_path, remote):
    gate = tmp_path / "gate"
    gate.mkdir()
    agent = f"echo Reading the ticket; until [ -e {gate}/open ]; do sleep 0.1; done; {FIX}"
    agent += f"; mkdir /out/demo; cp {gate}/shot.png {gate}/clip.webm /out/demo"
    page.screenshot(path=gate / "shot.png", clip={"x": 0, "y": 0, "width": 40, "height": 30})
    (gate / "clip.webm").write_bytes(bytes(page.evaluate(RECORD_VIDEO)))
    # With no fixed launch token, the restarted host has a new one.
    with Host(home, {"sandbox": {"readOnlyPaths": [str(gate)]}}, env={"BREVI_MANAGEMENT_TOKEN": ""}) as host:
        sign_in(page, host)
        ticks = region(page, "Getting started").get_by_role("img", name="Done")
        expect(ticks).to_have_count(1)
        button(page, "Add a repository").click()
        page.get_by_label("Remote").fill(remote)
        confirm(page, "Add")
        expect(region(page, "Getting started")).to_contain_text("Check failed")  # the greeting is not mended yet
        expect(ticks).to_have_count(1)
        go_to(page, "Settings")
        go_to(page, "Agent")
        save(page, "Agent and models", {"Agent": "exec", "Arguments": agent})
        go_to(page, "Home")
        expect(ticks).to_have_count(2)

        button(page, "Write a task").click()
        page.get_by_label("Title").fill("Greet people")
        page.get_by_label("Description").fill("It is **rude**.")
        page.keyboard.press("Control+Enter")
        expect(region(page, "Activity")).to_contain_text("Reading the ticket")
        expect_state(page, "Running")
        (gate / "open").touch()
        expect_state(page, "Completed")
        expect(region(page, "Activity")).to_contain_text("passes now")
        expect(page.get_by_role("list", name="Phases")).to_contain_text(re.compile(r"Implement\d.*Verify\d.*Deliver\d"))

        go_to(page, "Overview")
        expect(region(page, "Overview").locator(".markdown strong")).to_have_text("rude")
        go_to(page, "Changes")
        expect(page.locator(".patch .removed code")).to_have_text("goodbye")
        expect(page.locator(".patch .added code")).to_have_text("hello")
        go_to(page, "Proof")
        expect(region(page, "Proof")).to_contain_text(re.compile("Verified.*grep hello greeting.txt.*Passed"))
        region(page, "Proof").get_by_text("grep hello greeting.txt").first.click()
        expect(region(page, "Proof").locator("pre")).to_have_text(re.compile("^hello$", re.MULTILINE))

        go_to(page, "Artifacts")
        expect(page.get_by_role("img", name="shot.png")).to_have_js_property("naturalWidth", 40)
        expect(page.locator("video")).to_have_js_property("videoWidth", 300)

        go_to(page, "Terminal")
        button(page, "Open terminal").click()
        expect(page.locator(".xterm-rows")).to_contain_text("$")
        page.keyboard.type("echo $(cat greeting.txt)-$((6 * 7))\n")
        expect(page.locator(".xterm-rows")).to_contain_text("hello-42")
        go_to(page, "Changes")
        go_to(page, "Terminal")
        page.locator(".xterm").click()
        page.keyboard.type("echo still-$((6 * 7))\n")
        expect(page.locator(".xterm-rows")).to_contain_text(re.compile("hello-42.*still-42"))
        page.keyboard.press("Control+]")
        expect(page.get_by_role("link", name="Terminal")).to_be_focused()
        button(page, "End the session").click()
        expect(button(page, "Open again")).to_be_visible()

        go_to(page, "Settings")
        go_to(page, "Budgets")
        page.get_by_label("Per day, in dollars").fill("50")
        host.kill()
        expect(page.get_by_text("The host is not answering")).to_be_visible()
        host.start()
        expect(page.get_by_text("The host is not answering")).to_be_hidden()
        save(page, "Budgets", {})  # what was typed before the restart
        assert saved(host)["budget"] == {"dailyUsd": 50}
        go_to(page, "Home")
        expect(region(page, "Recently finished")).to_contain_text("Greet people")


def test_the_sample_takes_one_click(page, home):
    with Host(home) as host:
        eventually(host.online_workers)
        sign_in(page, host)
        button(page, "Run the sample").click()
        expect_state(page, "Completed")
        expect(region(page, "Activity")).to_contain_text(re.compile("in test_accents.*passes with it", re.DOTALL))


def test_a_pull_request_is_reviewed_and_merged(page, home, github):
    repo = github.add_repo("acme/web", PROJECT)
    with Host(home, scripted(FIX, "acme/web", github)) as host:
        sign_in(page, host)
        run_id = host.add_task("Greet people")
        region(page, "Needs you").get_by_role("link", name=re.compile("Greet people.*Ready for review")).click()
        [pull] = repo.pulls
        thread = pull.start_thread("greeting.txt", "Why not hi?", by="stranger")
        repo.add_check_run(pull.head_sha, "unit tests", "success")
        page.get_by_role("link", name="Review", exact=True).click()
        expect(page.locator(".summary .badge")).to_have_text(["Open", "Verified", "Ready for review"])

        go_to(page, "Checks")
        expect(region(page, "Checks")).to_contain_text("unit testsSuccess")
        go_to(page, "Files")
        expect(page.locator(".patch .added code").first).to_have_text("hello")
        page.get_by_label("Reply").fill("The ticket asks for hello.")
        button(page, "Reply").click()
        expect(page.locator(".thread .comment")).to_have_count(2)
        button(page, "Resolve").click()
        expect(page.locator(".thread summary")).to_contain_text("Resolved")
        assert thread.resolved is True
        assert thread.comments[-1].body == "The ticket asks for hello."

        go_to(page, "Conversation")
        page.get_by_label("Comment").fill("Looks right.")
        button(page, "Comment").click()
        expect(page.get_by_label("Comment")).to_be_empty()
        assert pull.comments[-1].body == "Looks right."
        page.route("**/close", lambda route: route.fetch())  # its answer never comes, and must not hold Reopen up
        button(page, "Close").click()
        expect_state(page, "Closed")
        button(page, "Reopen").click()
        expect_state(page, "Open")

        button(page, "Merge").click()
        repo.commit({"unseen.txt": "pushed while the page was open\n"}, branch=pull.head)
        confirm(page, "Merge")
        confirm(page, "See the commits")
        assert pull.merged_at is None
        button(page, "Merge").click()
        confirm(page, "Merge")
        expect_state(page, "Merged")
        assert repo.read("main", "greeting.txt").strip() == "hello"
        go_to(page, "Home")
        expect(region(page, "Recently finished")).to_contain_text("Greet people")
        assert host.run(run_id)["prState"] == "merged"

        repo.commit({"notes.txt": "notes\n"}, branch="notes")
        theirs = repo.add_pull("notes", title="Add notes", draft=True, author="maintainer")
        go_to(page, "Pull requests")
        page.get_by_role("link", name="Add notes").click()
        button(page, "Ready for review").click()
        expect_state(page, "Open")
        page.get_by_label("Comment").fill("Too short.")
        button(page, "Request changes").click()
        expect(page.get_by_label("Comment")).to_be_empty()
        button(page, "Approve").click()
        expect(page.locator(".comment .badge")).to_have_text(["Requested changes", "Approved"])
        assert [review.state for review in theirs.reviews] == ["CHANGES_REQUESTED", "APPROVED"]


def test_claude_plans_is_steered_and_is_shown_as_steps_with_its_cost(page, home, remote):
    hold = Hold(Shell("echo $((6 * 7)) steps"))
    plan = [Shell("echo '1. Change the **greeting**' > /out/plan.md"), Say("Planned.")]
    work = [Delegate("Edit the greeting."), Shell(FIX), Say("Edited."), hold, Say("All **done**."), Say("Noted.")]
    with ModelServer(plan + work) as model:
        agent = {"anthropicApiKey": "sk-ant-the-key", "anthropicBaseUrl": model.url, "codexReview": False}
        agent |= {"orchestratorModel": "claude-fable-5", "implementModel": "claude-sonnet-5"}
        with Host(home, {"repos": {"web": {"remote": remote}}, "agent": agent}) as host:
            sign_in(page, host)
            page.keyboard.press("c")
            page.get_by_label("Title").fill("Greet people")
            page.get_by_label("Show me a plan first").check()
            page.get_by_role("button", name="Create task").click()
            expect(region(page, "Overview").locator(".markdown strong")).to_have_text("greeting")
            button(page, "Approve plan").click()

            activity = region(page, "Activity")
            expect(activity.locator(".delegated.is-call")).to_contain_text("echo hello > greeting.txt")
            page.get_by_label("Message to the agent").fill("Mind the newline.")
            button(page, "Send").click()
            expect(activity.locator(".is-steer")).to_have_text("Mind the newline.")
            hold.release.set()
            expect_state(page, "Completed")
            assert "Mind the newline." in model.requests[-1].text
            expect(activity.locator(".is-call", has_text="6 * 7").locator("pre")).to_have_text("42 steps")
            expect(activity.locator(".is-say strong")).to_have_text("done")

            [run] = host.get("/api/runs")
            total = f"${run['costTotals']['costUsd']:.2f}"
            costs = re.compile(rf"{re.escape(total)} of \$25.00.*claude-fable-5.*claude-sonnet-5")
            expect(region(page, "Details")).to_contain_text(costs)
            go_to(page, "Usage")
            expect(region(page, "Usage")).to_contain_text(f"Today{total}of the daily budget of $200.00")
            expect(page.locator(".card", has_text="By repository")).to_contain_text(re.compile(f"web.*\\{total}"))


def test_a_failure_notifies_and_is_mended_retried_cancelled_and_archived(page, home, remote):
    page.add_init_script("""
        document.hasFocus = () => false;
        window.Notification = class {
            static permission = "granted";
            constructor(title) { window.notice = [title, this]; }
        };
    """)
    # The sandbox's proxy refuses the name, and once it is allowed nothing asks for it.
    refused = "grep -q hi greeting.txt || curl --silent http://packages.example.test/; echo hi > greeting.txt"
    with Host(home, scripted(refused, remote)) as host:
        sign_in(page, host, "/workers")
        run_id = host.add_task()
        identifier = host.finished(run_id)["ticket"]["identifier"]
        assert eventually(lambda: page.evaluate("window.notice?.[0]")) == f"Checks fail on the base: {identifier}"
        page.evaluate("window.notice[1].onclick()")
        expect_state(page, "Failed")
        button(region(page, "Details"), "Allow").click()
        expect(region(page, "Details")).to_contain_text("packages.example.testAllowed")
        assert saved(host)["repos"]["web"]["network"] == ["packages.example.test"]

        assert page.evaluate("takeNotices()") == "[]"  # from here on, as in the window of `brevi app`
        button(page, "Retry").click()
        assert identifier in eventually(lambda: page.evaluate("takeNotices()").strip("[]"))

        host.call("PUT", "/api/settings", {"patch": {"agent": {"args": ["echo Thinking again; sleep 600"]}}})
        button(page, "Retry").click()
        expect(region(page, "Activity")).to_contain_text(re.compile("Attempt 3.*Thinking again", re.DOTALL))
        button(page, "Cancel").click()
        confirm(page, "Cancel the run")
        expect_state(page, "Cancelled")
        button(page, "Archive").click()
        expect(button(page, "Unarchive")).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.get_by_text("No runs here")).to_be_visible()
        go_to(page, "Archived")
        expect(page.locator("main a.row")).to_contain_text(identifier)


def test_a_race_shows_each_candidate_and_the_proof_says_what_to_look_at(page, home, tmp_path):
    tests = {"tests/test_old.sh": "true\n", "tests/test_kept.sh": "true\n"}
    recipe = {"brevi.toml": 'verify = "for each in tests/*.sh; do sh $each || exit 1; done"\n'}
    remote, _ = make_remote(tmp_path / "web.git", PROJECT | tests | recipe)
    agent = f"""echo I am $BREVI_CANDIDATE; {FIX}; [ $BREVI_CANDIDATE = 2 ] || seq 9 > padding.txt
        rm tests/test_old.sh; echo 'grep -q hello greeting.txt' > tests/test_new.sh"""
    with Host(home, scripted(agent, str(remote))) as host:
        sign_in(page, host)
        page.keyboard.press("c")
        page.get_by_label("Title").fill("Greet people")
        page.get_by_label("Race").select_option("Race of 2")
        page.keyboard.press("Control+Enter")
        expect_state(page, "Completed")
        for number in (1, 2):
            step = page.locator(".step", has_text=f"I am {number}")
            expect(step.get_by_role("img")).to_have_accessible_name(f"Candidate {number}")

        page.get_by_role("link", name="Candidate 2 of 2 won").click()
        expect(region(page, "Changes")).to_contain_text("3 files changed")
        region(page, "Changes").get_by_role("link", name="Candidate 1").click()
        expect(region(page, "Changes")).to_contain_text(re.compile("not delivered.*4 files changed.*padding.txt"))
        assert serious_violations(page) == []
        go_to(page, "Proof")
        expect(region(page, "Proof")).to_contain_text("without the change and pass")
        expect(page.locator(".card", has_text="It deletes tests")).to_contain_text("tests/test_old.sh")


def test_autopilot_is_switched_asks_for_help_and_its_outcome_is_counted(page, home, github):
    repo = github.add_repo("acme/web", PROJECT)
    with Host(home, scripted(FIX, "acme/web", github)) as host:
        run_id = host.finished(host.add_task("Greet people"))["id"]
        sign_in(page, host, f"/runs/{run_id}")
        switch = region(page, "Details").get_by_role("checkbox", name="Autopilot")
        switch.click()
        expect(switch).not_to_be_checked()
        assert host.run(run_id)["autopilot"]["enabled"] is False
        [pull] = repo.pulls
        repo.add_check_run(pull.head_sha, "unit tests", "failure")
        switch.click()
        expect(region(page, "Details")).to_contain_text("1 of 5 rounds used")

        go_to(page, "Home")
        region(page, "Needs you").get_by_role("link", name="Autopilot gave up").click()
        expect(page.locator(".summary .notice")).to_contain_text(host.run(run_id)["autopilot"]["gaveUp"])
        switch.click()
        expect(page.locator(".summary .notice")).to_have_count(0)

        host.post("/api/pulls/web/1/merge", {"method": "squash"})
        go_to(page, "Usage")
        row = page.get_by_role("row", name=re.compile("^web"))
        expect(row.get_by_role("cell")).to_have_text(["1", "100%", "0%", "0%", re.compile(r"\ds?"), "\N{EN DASH}"])
        assert serious_violations(page) == []


@pytest.mark.parametrize("has_policy", [True, False], ids=["as served", "with no content policy to fall back on"])
def test_markup_from_a_ticket_an_agent_or_a_stranger_runs_nothing(browser, home, github, has_policy):
    tracker = f"{github.url}/tracker.png"
    markdown = f"{MARKUP} [link](javascript:window.ran=1) ![picture]({tracker}) <details open ontoggle=window.ran=1>"
    files = {"page.html": MARKUP, "logo.svg": SVG, "notes.md": markdown}
    repo = github.add_repo("acme/web", PROJECT | files)
    agent = f"cat page.html; mkdir /out/demo; cp {' '.join(files)} /out/demo; cat page.html >> logo.svg; {FIX}"
    with Host(home, scripted(agent, "acme/web", github)) as host, new_page(browser, bypass_csp=not has_policy) as page:
        run_id = host.finished(host.add_task(MARKUP, description=markdown))["id"]
        repo.pulls[0].comment(markdown, by="stranger")
        asked = []
        page.on("request", lambda request: asked.append(request.url))

        def expect_only_text(scope):
            expect(scope).to_contain_text(MARKUP)
            assert page.locator("main :is(script, iframe, [onerror], [ontoggle], [href^=javascript])").count() == 0

        sign_in(page, host)
        expect_only_text(region(page, "Needs you"))
        region(page, "Needs you").get_by_role("link").click()
        expect_only_text(page.get_by_role("heading", level=1))
        for tab in ("Activity", "Overview", "Changes"):
            go_to(page, tab)
            expect_only_text(region(page, tab))

        go_to(page, "Artifacts")
        for name in ("page.html", "notes.md"):
            page.locator("summary", has_text=name).click()
            expect_only_text(page.locator(".artifact", has_text=name))
        expect(page.get_by_role("img", name="logo.svg")).to_have_js_property("naturalWidth", 9)
        with page.expect_download() as download:
            button(page, "Download page.html").click()
        assert download.value.path().read_text() == MARKUP

        page.get_by_role("link", name="Review", exact=True).click()
        expect_only_text(region(page, "Conversation"))
        assert [url for url in asked if not url.startswith((host.url, f"blob:{host.url}"))] == []

        # As if someone had been given an artifact's own address, token and all. Only its policy guards that.
        for name in ("page.html", "logo.svg") if has_policy else ():
            with page.context.new_page() as tab:
                tab.goto(f"{host.url}/api/runs/{run_id}/artifacts/{name}?token={TOKEN}")
                assert tab.evaluate("[window.ran, origin]") == [None, "null"]
        assert page.evaluate("[window.ran, localStorage.ran]") == [None, None]


def test_every_page_passes_axe_in_both_themes_and_fits_a_phone(page, home, github):
    repo = github.add_repo("acme/web", PROJECT)
    with Host(home, scripted(FIX, "acme/web", github)) as host:
        violations = []

        def inspect():
            for scheme in ("light", "dark"):
                page.emulate_media(color_scheme=scheme)
                violations.extend(serious_violations(page, only_contrast=scheme == "dark"))
            page.set_viewport_size({"width": 375, "height": 700})
            too_wide = "(boxes) => boxes.some((box) => box.scrollWidth > box.clientWidth)"
            assert not page.locator("html, main, .header, :is(main, .body) > .scroller").evaluate_all(too_wide), (
                page.url
            )
            page.set_viewport_size({"width": 1360, "height": 860})

        def inspect_tabs():
            for tab in page.locator(".tabs a").all():
                tab.click()
                inspect()

        sign_in(page, host)
        inspect()
        run_id = host.finished(host.add_task(description="See [the notes](https://example.test) and `code`."))["id"]
        repo.pulls[0].start_thread("greeting.txt", "Why?", by="stranger")
        for name in ("Home", "Runs", "Pull requests", "Workers", "Usage"):
            go_to(page, name)
            inspect()
        for address in (f"/runs/{run_id}", "/pulls/web/1", "/settings"):
            page.goto(host.url + address)
            expect(page.locator(".tabs")).to_be_visible()
            inspect_tabs()
        for key in ("c", "/", "?"):
            page.keyboard.press(key)
            expect(page.get_by_role("dialog")).to_be_visible()
            inspect()
            page.keyboard.press("Escape")
        assert violations == []
