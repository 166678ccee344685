"""Stopping within two seconds of Ctrl-C, whatever is running."""

import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nearkin.atomic import discard_drafts

INTERRUPTED = 130
GRACE_SECONDS = 0.6
SHOW_CURSOR = b"\x1b[?25h\n"
# Helper processes outlive a forced exit, and would complain of what they then tidy up.
QUIET_TRACKER = "ignore:resource_tracker:UserWarning"

_first_to_say = threading.Lock()


def say_stopped() -> None:
    if _first_to_say.acquire(blocking=False):
        os.write(2, b"Stopped.\n")


@contextmanager
def stop_promptly() -> Iterator[None]:
    """Make Ctrl-C and `kill` raise KeyboardInterrupt, and end the process if that is not enough.

    Python raises only between bytecodes, and the compiler's callbacks swallow what is raised. The
    wake-up socket hears of a signal at once, so a thread that waits on it can enforce a deadline.
    """
    os.environ.setdefault("PYTHONWARNINGS", QUIET_TRACKER)
    listener, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_enforce_deadline, args=(listener,), daemon=True).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(-1)
        alarm.close()


def _enforce_deadline(listener: socket.socket) -> None:
    while (received := listener.recv(1)) and received[0] not in (signal.SIGINT, signal.SIGTERM):
        pass
    if not received:  # Otherwise it stays open, as a second signal may be written to it.
        return listener.close()
    time.sleep(GRACE_SECONDS)
    discard_drafts()
    for worker in multiprocessing.active_children():
        worker.terminate()
    with suppress(OSError):  # Ctrl-C may also have ended whatever reads standard error.
        if os.isatty(2):
            os.write(2, SHOW_CURSOR)
        say_stopped()
    os._exit(INTERRUPTED)
