"""/api/v1: the door for agents and scripts, with scoped tokens and a documented, stable shape.

A module for each entity declares its routes with `routing.route`, and `discovery` gathers them. `serving` does what
every request needs around its handler, and `openapi` describes the routes from their annotations; a handler's
docstring is part of that description. They call `brevi.services`, and never `management`.
"""
