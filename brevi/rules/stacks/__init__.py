"""How to set up and check a repository that does not say, with one `Stack` for each language. It does no I/O."""
