"""The conversations that the host holds over a socket: with a worker, and with a dashboard.

They get a `Channel`, so they know nothing of the transport, and may call every service.
"""
