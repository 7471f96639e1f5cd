"""A run's place on the worker: its folders, its record, and the trees that are set up in it.

It uses git, sandboxes, caches and toolchains, and knows nothing of the phases or the proof.

| Job | Where |
| --- | --- |
| The worker's folders | `disk.py` |
| What the phases of one run share | `job.py` |
| How far the run has come, and who may write what | `journal.py`, with `work.py` and `first_journal.py` |
| Run a recipe's commands; set up a tree | `commands.py`, with `causes.py`; `setup.py`, with `setup_registry.py` |
| Check a large repository out ahead of need | `spare_trees.py` |
| Keep work that was never pushed | `unpushed.py` |
| Open a terminal in a finished run's tree | `attach.py` |
| Give disk back | `retention.py` |
"""
