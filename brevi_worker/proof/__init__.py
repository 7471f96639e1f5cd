"""The proof: running the checks on several trees, and comparing their tests. `verify.py` is the way in.

| Step | Where |
| --- | --- |
| Tell tests and check machinery from the rest of a change, and build the trees to try | `change/` |
| Choose among the detected recipes, by trying them on the base | `choosing.py` |
| Run the checks on one tree | `trials.py`, with `base.py` and `tracked.py` |
| Run the trials that a change needs | `comparison.py` |
| Get a result for each test out of a check | `runners/` |
| Compare the trials, with no I/O | `judge/` |
| Say what was found, to people and to the agent | `wording.py`, `record.py`, `feedback.py` |

It works in the run's `Job`, and knows nothing of the phases. It pushes nothing and calls no agent.
Everything that a check writes or prints is the agent's code's output, and is read as untrusted.
"""
