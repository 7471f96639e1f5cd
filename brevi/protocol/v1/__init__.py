"""The requests and answers of /api/v1, for other programs. `entity.py` has the rules that all of them follow."""
