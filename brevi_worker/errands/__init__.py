"""Errands: runs that answer a question about a repository. `run.py` is the way in.

They use the phases and the proof as a ticket's run does, but push nothing and keep no workspace.
"""
