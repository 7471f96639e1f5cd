"""Running commands under bubblewrap.

    sandboxes = Sandboxes(config.sandbox, brevi_home)  # one per worker
    spec = SandboxSpec(workspace=tree, home=home, egress=Egress(["a.example"]), services=["redis-server"])

    done = await sandboxes.capture(SandboxSpec(workspace=tree), ["git", "status"])

    async with sandboxes.open(spec, log) as sandbox:
        with log.output("stdout") as output:
            exit_code = await sandbox.run(shell("pytest"), stdout=output.write)

`spec.py` has the shapes, `launcher.py` the ways to run a command, and `layout.py` what a sandbox sees. Its one way
out is a port that `proxy` serves. Nothing here knows of git, agents or a run's phases.
"""
