"""Linux calls that `os` and `signal` lack in a Python built for old systems, such as conda's."""

import ctypes
import os
import signal
from typing import BinaryIO

_libc = ctypes.CDLL(None, use_errno=True)
_MFD_CLOEXEC = 1
_SYS_PIDFD_SEND_SIGNAL, _SYS_PIDFD_OPEN = 424, 434  # by number, since only glibc 2.36 and later name them


def memory_file(content: bytes = b"") -> BinaryIO:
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
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    return result
