"""Connections: accepting them, limiting what a stranger may send, and carrying HTTP and WebSockets over them.

This is the only package that imports hypercorn, whose internals it subclasses, so an upgrade of hypercorn is checked
here alone. It knows no route and no service.
"""
