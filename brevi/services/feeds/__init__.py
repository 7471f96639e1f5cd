"""Telling the outside what has changed: live messages to dashboards, standing alerts, and the durable timeline.

It may touch the store. It knows no other service, and changes no run.
"""
