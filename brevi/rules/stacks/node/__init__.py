"""JavaScript and TypeScript: the package manager, the version of Node, and the scripts that check."""
