"""Shapes that cross a process boundary or are stored: to workers, dashboards and API clients, and in the database.

They validate themselves and have no other behaviour. The modules here are what all of them share, and each folder has
those of one subject. This package imports nothing else of brevi.
"""
