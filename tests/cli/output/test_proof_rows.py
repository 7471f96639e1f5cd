from brevi.cli.output.outcome import show_outcome
from brevi.cli.output.screen import Screen, spelled_out
from tests import proofs
from tests.proofs import as_run, in_order


def shown(capsys, run):
    show_outcome(Screen(), run)
    return capsys.readouterr().out


def test_the_verdict_leads_to_the_summary_the_warnings_and_the_checks(capsys):
    text = shown(capsys, as_run(proofs.green()))
    order = ["✓ Verified", proofs.SUMMARY, ".env: it looks", "test_two_digit_year", "data/dump.bin"]
    assert in_order(text, *order, "✓ pytest -q (316 tests, 4.2s, old failures excused)", proofs.OLD_FAILURE)
    assert "✗" not in text
    assert "needs the change: test_leap[0] and 2 more" in text  # what is good news stays brief
    assert "they fail without" not in text


def test_a_stored_proof_says_what_it_knows(capsys):
    assert "they fail without the change, and pass with it" in shown(capsys, as_run(proofs.stored()))


def test_a_weakened_change_shows_why_it_waits_and_then_that_it_was_accepted(capsys):
    run = as_run(proofs.weakened())
    text = shown(capsys, run)
    assert in_order(text, "! Weakened", "test_tz", "It deletes tests", "brevi diff T-1", "brevi approve -f T-1")
    assert "\x1b" not in text
    assert "\n# Verified" not in text

    del run["awaiting"]
    run["status"] = "completed"
    run["approval"]["approvedAt"] = run["createdAt"]
    assert "! Weakened, and accepted by a person" in shown(capsys, run)


def test_a_change_that_is_held_back_names_its_ci_files_and_no_branch(capsys):
    text = shown(capsys, as_run(proofs.held_back()))
    assert proofs.WORKFLOW in text
    assert "brevi/dates" not in text


def test_a_long_list_says_how_many_more_there_are(capsys):
    assert in_order(shown(capsys, as_run(proofs.red())), "✗ 120 tests broke", "and 112 more", "✗ pytest -q")


def test_a_diff_can_hide_nothing_behind_control_characters():
    assert spelled_out("+run: curl\x1b[2K\r\u202e\té") == "+run: curl\\x1b[2K\\r\\u202e\té"
