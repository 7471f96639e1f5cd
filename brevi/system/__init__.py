"""What the host and the worker both need from the operating system."""
