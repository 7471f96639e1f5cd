"""What the host and a worker say to each other. `frames.py` lists the messages."""
