"""The proof: running the checks on several trees, and comparing their tests.

`trials` runs the checks on one tree, and `runners` gets a result for each test out of them. `trees` builds the trees,
from what `machinery` and `sources` make of the change. `judge` compares the results, with no I/O, and `wording` says
what it found. Everything that a check writes or prints is the agent's code's output, and is read as untrusted.
"""
