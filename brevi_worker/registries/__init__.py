"""A company's package registries, as the worker's own pip, uv and npm are set to use them.

A sandbox is told each registry's real URL, less its credentials, so lock files come out as they would on the worker.
The sandbox's port answers for those hosts itself, and adds the credentials to reads of packages.

| Job | Where |
| --- | --- |
| Read each tool's settings | `pip.py`, `uv.py`, `npm.py`, gathered by `settings.py` |
| Pass over a setting that names the public registry | `public.py` |
| Set a sandbox's tools to the same registries | `showing.py` |
| Pass their requests on | `proxy.py`, with `reads.py` and `certificates.py` |
"""
