"""Failures that a person can act on. The message is one sentence: the cause, then the fix."""


class BreviError(Exception):
    """The base of them all. Its `status` is the HTTP status that the API answers with."""

    status = 500


class InvalidError(BreviError):
    """The request, or a file that it names, is wrong in itself."""

    status = 400


class ForbiddenError(BreviError):
    """The caller may not do this."""

    status = 403


class NotFoundError(BreviError):
    """What was named does not exist."""

    status = 404


class ConflictError(BreviError):
    """The request is sound, but not as things stand now."""

    status = 409


class GoneError(BreviError):
    """What was named did exist, and is no longer kept."""

    status = 410


class UnavailableError(BreviError):
    """Nothing is wrong with the request; something it needs is down."""

    status = 503
