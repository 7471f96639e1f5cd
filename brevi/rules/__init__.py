"""Decisions with no I/O and no clock, which the host and the worker share. They may import only `brevi.protocol`.

`lifecycle` is a run's life, `scheduling` its way to a worker, `pulls` what follows its push, and `settings` the
rules of config.json. `agents` and `stacks` are registries: of agent CLIs, and of languages.
"""
