"""A run from checkout to delivered branch."""
