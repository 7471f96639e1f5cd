"""/api/v1: the door for agents and scripts."""
