"""What a worker leaves of a review, and the host reads."""

REVIEW = "review.md"  # an artifact
NOTHING_FOUND = "The review found nothing to change."  # all that it says, if so
