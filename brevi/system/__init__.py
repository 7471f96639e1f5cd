"""What the host, the worker and the command line all need from the operating system and from Trio.

Files, the home, config.json, time, logs, signals, and keeping faults apart. It may use `brevi.protocol`, and knows
nothing of runs or services.
"""
