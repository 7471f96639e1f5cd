"""brevi mcp"""

from pathlib import Path

import click

from brevi.cli.inputs.checkout import repo_option


@click.command()
@repo_option
def mcp(repo: Path) -> None:
    """Serve MCP on stdin and stdout, so that an agent can hand off a task, wait for it and read its diff.

    A task is done as `brevi run` would do it, in the current repository. To add this to Claude Code:

    \b
    claude mcp add brevi -- brevi mcp
    """
    import trio

    from brevi.cli.commands.mcp_tools import mcp_server  # the SDK takes over half a second to import

    trio.run(mcp_server(repo.resolve()).run_stdio_async)
