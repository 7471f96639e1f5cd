"""The worker's mirrors, and how commits enter and leave a sandbox."""
