"""The worker's command line."""

import subprocess


def test_a_local_worker_whose_host_was_killed_before_it_spoke_ends_quietly():
    done = subprocess.run(["brevi-worker", "--local"], input="", capture_output=True, text=True)
    assert done.stderr == ""
    assert done.returncode == 0
