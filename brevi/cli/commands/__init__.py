"""The commands, a module for each group, with the parts that only one command needs.

`brevi.cli.main` lists them and imports only the one that was called, so this file must stay empty. A command's
docstring is its `--help`. Commands may use `host`, `inputs` and `output`; those that work with no host, or start one
(`serve`, `doctor`, `backup`, `import`), also use the layers below the command line.
"""
