"""Implement: the agent's turns, and what is read from them.

`turn` runs the agent on what `prompts` tells it, and `plan` does so in a read-only tree. `collect` commits the files
that it left, and `outputs` reads what it wrote under /out. All of that is untrusted. Nothing here pushes.
"""
