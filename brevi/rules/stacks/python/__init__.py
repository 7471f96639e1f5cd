"""Python: what to install, with which interpreter, and how to run the tests."""
