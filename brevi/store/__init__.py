"""Everything the host keeps on disk."""
