"""The tools that a repository asks for: compilers, runtimes, package managers and servers.

`provide.with_tools` is the way in. For each tool it takes the worker's own copy if that will do (`own`), and otherwise
installs one from conda-forge (`conda`) or npm (`npm`) into the worker's cache (`store`). `catalog` holds all that is
particular to one tool. Nothing here writes outside the worker's `tools` folder and the run's workspace.
"""
