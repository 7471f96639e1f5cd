"""A run to vary, for the tests of the rules about pull requests."""

from brevi.protocol.work.runs import Run

STAMP = "2027-01-01T00:00:00Z"
HEAD = "a" * 40


def attempt(outcome, **fields):
    return {"number": 1, "startedAt": STAMP, "outcome": outcome, **fields}


def run_with(**fields):
    """A run that completed and pushed HEAD, but for these fields."""
    usual = {
        "id": "r1",
        "ticket": {"id": "T-1", "identifier": "T-1", "title": "The ticket's title", "updatedAt": STAMP},
        "status": "completed",
        "createdAt": STAMP,
        "attempts": [attempt("completed")],
        "result": {"summary": "# Fix dates\n\nThey were off by one.", "branch": "brevi/t-1", "commit": HEAD},
    }
    return Run.model_validate(usual | fields)
