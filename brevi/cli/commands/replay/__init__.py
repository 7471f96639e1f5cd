"""The parts of `brevi replay`: finding a repository's fixes, and showing what became of each."""
