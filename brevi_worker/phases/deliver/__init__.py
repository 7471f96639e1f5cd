"""Checkpoint and deliver: the only code that writes to a remote.

`branch` decides which ref takes the head, and `approval` whether it has to wait for a person. `pushing` moves one ref,
after `leaks` has searched the commits for credentials.
"""
