"""The `brevi` command.

`main` finds a command in `commands`, which talks to the running host through `host`, reads what the user gave it
through `inputs`, and writes to the terminal through `output`. Imports point only in that order. Every command pays for
what its module imports, so slow libraries (Trio, pydantic, httpx, Quart) stay out of what the quick commands share.
"""
