from brevi.rules.backoff import backoff


def test_the_pause_doubles_up_to_its_limit():
    assert [backoff(0.5, failures, 3) for failures in range(5)] == [0.5, 1, 2, 3, 3]


def test_a_failure_that_has_lasted_for_months_still_gets_the_longest_pause():
    assert backoff(0.2, 10**6, 5) == 5
