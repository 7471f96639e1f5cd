"""What a command takes from the user and their machine: a task's text, a secret, their checkout and their logins.

Everything here only reads, and turns bad input into one sentence. It neither calls the host nor writes to the screen.
"""
