"""Process 1 of a sandbox that has the port, services or several commands. It runs inside, as a script.

It hands the worker a socket that listens inside, starts the commands that the worker asks for and
reports how they end. As process 1 it cannot be killed from inside, so `pkill python` is harmless.
Every launch waits for its imports, so it uses the built-in modules behind `socket` and `signal`.

    worker to init   marshal of (id, signal); for signal 0, a start, with four descriptors:
                     stdin, stdout, stderr, and a file that holds a marshal of (argv, env)
    init to worker   b"ready" with the listener, if any; then b"<id> <exit code>" for each command
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import select
import sys

DESCRIPTOR_BYTES = 4


def main(control_descriptor: int, port: int) -> None:
    os.set_inheritable(control_descriptor, False)
    control = _socket.socket(fileno=control_descriptor)
    child_ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    announce(control, port)
    groups: dict[int, int] = {}  # command id: its process group, which is also its pid
    running: dict[int, int] = {}  # pid: command id
    poller = select.poll()
    poller.register(control_descriptor, select.POLLIN)
    poller.register(child_ended, select.POLLIN)
    while True:
        for descriptor, _ in poller.poll():
            if descriptor == child_ended:
                os.read(child_ended, 4096)
                report_exits(control, running)
            else:
                obey(control, groups, running)


def announce(control: _socket.socket, port: int) -> None:
    if not port:
        control.send(b"ready")
        return
    listener = _socket.socket()
    listener.bind(("127.0.0.1", port))
    listener.listen(1024)
    descriptor = listener.fileno().to_bytes(DESCRIPTOR_BYTES, sys.byteorder)
    control.sendmsg([b"ready"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
    listener.close()


def obey(control: _socket.socket, groups: dict[int, int], running: dict[int, int]) -> None:
    message, attached, _, _ = control.recvmsg(64, _socket.CMSG_SPACE(4 * DESCRIPTOR_BYTES), _socket.MSG_CMSG_CLOEXEC)
    if not message:
        os._exit(0)  # the worker is gone
    command, signal = marshal.loads(message)
    if signal:
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.killpg(groups.pop(command) if signal == _signal.SIGKILL else groups[command], signal)
        except (KeyError, OSError):
            pass
        return
    descriptors = memoryview(attached[0][2]).cast("i").tolist()
    pid = os.fork()
    if pid == 0:
        become_command(descriptors)
    groups[command] = pid
    running[pid] = command
    for descriptor in descriptors:
        os.close(descriptor)


def become_command(descriptors: list[int]) -> None:
    try:
        os.setsid()
        for number in range(3):
            os.dup2(descriptors[number], number)
        if os.isatty(0):
            take_terminal()
        for number in _signal.valid_signals():
            if _signal.getsignal(number) == _signal.SIG_IGN:  # by Python, or by a `nohup` that started the worker
                _signal.signal(number, _signal.SIG_DFL)
        argv, env = marshal.loads(os.read(descriptors[3], os.fstat(descriptors[3]).st_size))
        try:
            os.execvpe(argv[0], argv, env)
        except (OSError, ValueError) as error:
            os.write(2, b"%s: %s\n" % (argv[0], str(getattr(error, "strerror", error)).encode()))
    finally:
        os._exit(127)


def take_terminal() -> None:
    """As the controlling terminal, it turns Ctrl-C and a resize into signals."""
    import fcntl
    import termios

    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def report_exits(control: _socket.socket, running: dict[int, int]) -> None:
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return
        if pid == 0:
            return
        if pid in running:
            code = os.waitstatus_to_exitcode(status)
            control.send(b"%d %d" % (running.pop(pid), code if code >= 0 else 128 - code))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
