"""Tidy: keeping files that do not belong out of what is pushed.

`strays` asks the agent about files that look accidental (`stray_rules`), and `refusals` about those that the remote
would not take. `rewriting` then takes them out of the commits that are not pushed yet. It touches only the mirror.
"""
