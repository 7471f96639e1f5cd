"""What config.json may hold, how a change is applied to it, and how it is shown.

No I/O. The shape itself is `brevi.protocol.settings.config`, and `services/settings.py` reads and writes the file.
"""
