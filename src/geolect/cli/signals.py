"""Ending quietly on Ctrl-C, a polite kill or a closed terminal, with no partial file left."""

import signal
import sys
import threading
import time
from types import FrameType

_RETRY_S = 0.05
_UNWINDING_S = 1.0


class Interruption:
    """Turns the signals that ask a program to end into one `KeyboardInterrupt`."""

    def __init__(self) -> None:
        self.raised_at: float | None = None
        named = (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP"))
        # One that is ignored, as under nohup, stays so.
        self._signals = [
            each for each in named if each and signal.getsignal(each) != signal.SIG_IGN
        ]
        for each in self._signals:
            signal.signal(each, self._handle)
        sys.unraisablehook = self._unraisable

    def end(self) -> None:
        """From here on nothing is left to undo, so the signals just end the process."""
        for each in self._signals:
            signal.signal(each, signal.SIG_DFL)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.raised_at is not None and time.monotonic() < self.raised_at + _UNWINDING_S:
            return  # a closing terminal signals twice, which must not cut the cleaning up short
        if _is_importing(frame):  # an extension module would print an error of its own
            self._retry()
            return
        self.raised_at = time.monotonic()
        raise KeyboardInterrupt

    def _unraisable(self, lost: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception in a destructor or in a callback from C."""
        if lost.exc_type is KeyboardInterrupt:
            self.raised_at = None
            self._retry()
        else:
            sys.__unraisablehook__(lost)

    def _retry(self) -> None:
        timer = threading.Timer(_RETRY_S, _signal_main_thread, self._signals[:1])
        timer.daemon = True
        timer.start()


def _signal_main_thread(number: int) -> None:
    if hasattr(signal, "pthread_kill"):  # which also ends a wait for input
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        signal.raise_signal(number)


def _is_importing(frame: FrameType | None) -> bool:
    while frame is not None and "importlib._bootstrap" not in frame.f_code.co_filename:
        frame = frame.f_back
    return frame is not None
