"""The seam to a forge, and what the forges' vendors share. It is no vendor's folder, so services may import it.

`interface.py` is the seam. `app.py` and `identity.py` add acting as an App and signing a person in, and `named.py` is
the base of each kind of `forges.<name>`.
"""
