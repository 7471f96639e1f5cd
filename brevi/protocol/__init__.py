"""Shapes that cross a process boundary or are stored: to workers, dashboards and API clients, and in the database.

They validate themselves and have no other behaviour. This package imports nothing else of brevi.
"""
