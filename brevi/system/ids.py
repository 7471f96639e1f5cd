"""The random part of an id."""

import random

_LETTER_OF_BYTE = b"abcdefghijklmnopqrstuvwxyz234567" * 8
# Seeded by the system once. Asking it for each id would hand Python's lock to the store's thread each time.
_SOURCE = random.Random()


def random_letters(count: int) -> str:
    """Lower-case letters and digits that tell one id from another. They are no secret: use `secrets` for that."""
    return _SOURCE.randbytes(count).translate(_LETTER_OF_BYTE).decode()
