"""What a person sees: the terminal, and runs, proofs and reports put into words for it.

It is handed the host's JSON and never calls the host. Untrusted text reaches the terminal only through `screen`, which
makes it inert.
"""
