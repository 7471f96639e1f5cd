"""Bubblewrap, and the one port that leads out of it.

    sandboxes = Sandboxes(config.sandbox, brevi_home)  # one per worker
    spec = SandboxSpec(workspace=tree, home=home, egress=Egress(["a.example"]), services=["redis-server"])

    done = await sandboxes.capture(SandboxSpec(workspace=tree), ["git", "status"])

    async with sandboxes.open(spec, log) as sandbox:
        with log.output("stdout") as output:
            exit_code = await sandbox.run(shell("pytest"), stdout=output.write)

`sandbox/spec.py` has the shapes, and `sandbox/launcher.py` the ways to run a command.
"""
