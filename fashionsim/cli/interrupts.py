"""Making sure that Ctrl-C always ends a command as an interrupt."""

import _thread
import contextlib
import signal
import sys
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def preserving_ctrl_c() -> Iterator[None]:
    """Raise `KeyboardInterrupt` again where the interrupted code hid it.

    An extension module's import turns it into an error of its own, and a callback swallows it.
    """
    in_main = threading.current_thread() is threading.main_thread()
    if not (in_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
        yield
        return
    pressed, usual_hook = threading.Event(), sys.unraisablehook
    repeats: list[threading.Timer] = []

    def interrupt(*_: object) -> None:
        pressed.set()
        raise KeyboardInterrupt

    def swallowed(unraisable: "sys.UnraisableHookArgs") -> None:
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            repeats.append(threading.Timer(0.01, _thread.interrupt_main))  # once the callback is over
            repeats[-1].start()
        else:
            usual_hook(unraisable)

    signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = swallowed
    try:
        yield
    except Exception as error:
        # Saving what there is so far can still fail, and the user must hear of that.
        if pressed.is_set() and not isinstance(error, OSError):
            raise KeyboardInterrupt from None
        raise
    finally:
        for repeat in repeats:
            repeat.cancel()
        sys.unraisablehook = usual_hook
        signal.signal(signal.SIGINT, signal.default_int_handler)
