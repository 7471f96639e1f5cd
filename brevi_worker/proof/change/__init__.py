"""What a change does to its own checks, and the trees that put that to the test. It reads only the mirror."""
