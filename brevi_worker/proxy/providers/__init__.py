"""The model APIs that a sandbox can call: the `Provider` seam, a module for each API, and their registry.

A provider describes and reads; it does no I/O. The rest of the worker knows one only by its name.
"""
