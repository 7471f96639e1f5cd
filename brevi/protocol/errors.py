"""Failures that a person can act on. The message is one sentence: the cause, then the fix."""


class BreviError(Exception):
    status = 500


class InvalidError(BreviError):
    status = 400


class ForbiddenError(BreviError):
    status = 403


class NotFoundError(BreviError):
    status = 404


class ConflictError(BreviError):
    status = 409


class GoneError(BreviError):
    status = 410


class UnavailableError(BreviError):
    """Nothing is wrong with the request; something it needs is down."""

    status = 503
