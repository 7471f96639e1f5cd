from markdown_it import MarkdownIt

from brevi.protocol.management.pulls import MAX_BODY_CHARS
from brevi.protocol.work.runs import Run
from brevi.rules.pulls.proof_text import proof_for_ticket
from brevi.rules.pulls.text import pull_text
from brevi_worker.proof.wording import NO_CHECKS
from tests import proofs
from tests.proofs import as_run, in_order


def body_of(sent, existing=None):
    run = Run.model_validate(as_run(sent))
    return pull_text(run, fixes="Fixes T-1", evidence=[], existing=existing, keep_words=False).body


def test_stray_files_come_first_and_then_the_verdict_the_summary_the_warnings_and_the_checks():
    body = body_of(proofs.green())
    order = ["`.env`", "**Verified.**", proofs.SUMMARY, "test_two_digit_year", proofs.OLD_FAILURE, "`data/dump.bin`"]
    assert in_order(body, *order, "`pytest -q` (316 tests) passed", "<details>", "test_leap[0]")
    assert "exit code" not in body
    assert "Fails without the change, passes" not in body


def test_the_ticket_has_the_same_words_without_the_details():
    comment = proof_for_ticket(Run.model_validate(as_run(proofs.green())))
    assert comment in body_of(proofs.green())
    assert proofs.OLD_FAILURE in comment
    assert "<details>" not in comment


def test_a_stored_proof_says_what_it_knows():
    assert in_order(body_of(proofs.stored()), "**Verified.**", "Fails without the change", "`pytest -q` passed")


def test_checks_that_ran_no_test_are_not_called_missing():
    body = body_of(proofs.unverified())
    assert in_order(body, "**Not verified.**", "The checks ran no test", "`make test` (0 tests)")
    assert "brevi.toml" not in body


def test_a_long_list_says_how_many_more_there_are():
    assert "- and 112 more" in body_of(proofs.red())


def test_names_stay_text():
    sent = proofs.weakened()
    sent["result"]["strayFiles"] = [{"path": proofs.HOSTILE, "reason": "<b>odd</b>"}]
    body = body_of(sent)
    page = MarkdownIt().render(body)
    assert page.count("<!-- /brevi:proof -->") == 1
    assert [markup for markup in ("<img", "<h1", "<b>", "\x1b") if markup in page] == []


def test_the_largest_proof_fits_beside_the_longest_summary_and_keeps_every_heading():
    names = ["`" * 400] * 50
    sent = proofs.weakened()
    notes = [{"path": name, "reason": "*" * 900} for name in names]
    sent["result"] |= {"summary": "Title\n" + "x" * 100_000, "strayFiles": notes, "leftOut": notes}
    sent["approval"]["ciFiles"] = names
    sent["proof"] |= dict.fromkeys(("deletedTests", "skippedTests", "editedConfig", "editedTests"), names)
    sent["proof"]["findings"] = [proofs.finding("broken", "bad", f"Finding {n}.", names) for n in range(11)]
    sent["proof"]["checks"] = [proofs.check(name) for name in names]
    body = body_of(sent)
    assert len(body) < MAX_BODY_CHARS
    assert in_order(body, "may not belong", "brevi approve", "Finding 10.", "It skips tests", "not delivered", "Fixes")


def test_having_no_checks_is_said_once():
    sent = proofs.unverified()
    sent["proof"] |= {"checks": [], "summary": NO_CHECKS}
    assert body_of(sent).count("brevi.toml") == 1
