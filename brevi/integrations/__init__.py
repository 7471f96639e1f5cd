"""Outside services, one module or package each."""
