import pytest

from brevi.protocol.settings.config import AutopilotConfig, Config
from brevi.protocol.work.follow_ups import GivenUp
from brevi.protocol.work.pull_records import PullRecord
from brevi.rules.pulls.autopilot import GiveUp, NewRound, causes_to_watch, decide
from tests.rules.pulls.samples import HEAD, attempt, run_with

ALL = {"ci", "reviews", "conflicts"}
OTHER = "b" * 40


def give_up(reason):
    return GiveUp([GivenUp(cause="ci", reason=reason)])


def pull_with(**fields):
    usual = {"url": "u", "state": "open", "ticketId": "T-1", "runIds": ["r1"], "holderId": "r1", "heads": [HEAD]}
    return PullRecord.model_validate(usual | fields)


@pytest.mark.parametrize(
    ("run", "pull", "watched"),
    [
        pytest.param({}, {}, ALL, id="ours and open"),
        pytest.param({"status": "running"}, {}, set(), id="still at work"),
        pytest.param({}, {"autopilot": {"enabled": False}}, set(), id="switched off"),
        pytest.param({}, {"autopilot": {"gaveUp": "Why."}}, set(), id="given up"),
        pytest.param(
            {},
            {"autopilot": {"gaveUp": "Why.", "gaveUpOn": [{"cause": "ci", "reason": "Why."}]}},
            ALL - {"ci"},
            id="given up on CI",
        ),
        pytest.param({}, {"heads": []}, set(), id="imported"),
        pytest.param({}, {"state": "closed"}, set(), id="closed"),
        pytest.param({}, {"state": "draft"}, set(), id="taken back to a draft"),
        pytest.param({}, {"heads": [OTHER]}, ALL - {"ci"}, id="a person pushed last"),
        pytest.param({}, {"declined": [f"reviews {HEAD}", f"ci {OTHER}"]}, ALL - {"reviews"}, id="declined here"),
        pytest.param({"status": "failed", "attempts": [attempt("failed")]}, {"state": "draft"}, {"reviews"}, id="red"),
        pytest.param({"status": "cancelled", "attempts": [attempt("cancelled")]}, {}, set(), id="cancelled"),
    ],
)
def test_what_is_watched(run, pull, watched):
    assert causes_to_watch(run_with(**run), pull_with(**pull), HEAD, AutopilotConfig()) == watched


def test_a_cause_that_the_settings_turn_off_is_not_watched():
    assert causes_to_watch(run_with(), pull_with(), HEAD, AutopilotConfig(ci=False)) == ALL - {"ci"}


@pytest.mark.parametrize(
    ("pull", "found", "spent_usd", "decision"),
    [
        ({}, set(), 0, None),
        ({}, {"conflicts", "ci"}, 0, NewRound(["ci", "conflicts"])),
        ({"tried": [f"ci {HEAD}"]}, {"ci", "reviews"}, 0, NewRound(["reviews"])),
        ({"tried": [f"ci {HEAD}"]}, {"ci"}, 0, give_up("CI fails, and a round for that changed nothing.")),
        ({"tried": [f"conflicts {HEAD}"], "heads": [HEAD, OTHER]}, {"conflicts"}, 0, None),  # the forge is behind
        ({"autopilot": {"rounds": 4}}, {"ci"}, 24.99, NewRound(["ci"])),
        (
            {"autopilot": {"rounds": 5}},
            {"ci"},
            0,
            give_up("CI fails, but it has had 5 rounds, the most that autopilot.maxRounds allows."),
        ),
        ({}, {"ci"}, 25, give_up("CI fails, but the ticket has spent its $25.00 (budget.ticketUsd).")),
    ],
)
def test_the_decision(pull, found, spent_usd, decision):
    assert decide(run_with(), pull_with(**pull), HEAD, found, Config(), spent_usd) == decision
