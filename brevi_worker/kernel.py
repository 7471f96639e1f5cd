"""Linux calls that `os` and `signal` lack in a Python built for old systems, such as conda's."""

import ctypes
import os
import signal
from typing import BinaryIO

_libc = ctypes.CDLL(None, use_errno=True)
_MFD_CLOEXEC = 1
# These go by number, since only glibc 2.36 and later name them.
_SYS_PIDFD_SEND_SIGNAL = 424
_SYS_PIDFD_OPEN = 434


def memory_file(content: bytes = b"") -> BinaryIO:
    """A file with no name that lives in memory, positioned at its start."""
    file = os.fdopen(_checked(_libc.memfd_create(b"brevi", _MFD_CLOEXEC)), "w+b")
    file.write(content)
    file.flush()
    file.seek(0)
    return file


def open_pidfd(pid: int) -> int:
    return _syscall(_SYS_PIDFD_OPEN, pid, 0)


def signal_pidfd(pidfd: int, number: signal.Signals) -> None:
    _syscall(_SYS_PIDFD_SEND_SIGNAL, pidfd, number, 0, 0)


def _syscall(*arguments: int) -> int:
    return _checked(_libc.syscall(*map(ctypes.c_long, arguments)))


def _checked(result: int) -> int:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result
