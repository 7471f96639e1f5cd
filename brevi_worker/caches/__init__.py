"""What one tree's work leaves for the next: downloads, installed dependencies and compilers' caches.

Only work on a base commit is ever stored, and a stored entry never changes. `setups.py` is the way in for
set-up, and `builds.py` for the checks.

| Job | Where |
| --- | --- |
| Store, find and retire entries | `entries.py` |
| Keep an agent's work out of what other runs see | `authorship.py` |
| Give a tree its own writable view of an entry | `placing.py`, `spares.py` |
| Tell when an install need not run again | `installs.py`, `footprint.py`, `changes.py` |
| Tell when it can start from the base's packages | `node_manifests.py` |
| Hand a failed set-up's downloads to the next | `failed_setups.py` |
| Compilers' caches | `builds.py`, `cargo.py` |
"""
