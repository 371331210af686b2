"""The one way out of a command, for errors, for a reader that has left, and for Ctrl-C."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from functools import wraps

import typer

from cdva.cli.console import ERROR_STATUS, discard, warn
from cdva.errors import ArgumentError, describe

# What a shell reports of a program that SIGINT or SIGPIPE ended.
INTERRUPTED_STATUS = 130
NO_READER_STATUS = 141
_TIDYING_SECONDS = 1.5


def ending_cleanly(command: Callable[..., None]) -> Callable[..., None]:
    """Make any error one line and status 2. Left to Python or to Typer it would be 1, which is "no match"."""

    @wraps(command)
    def run(*arguments: object, **options: object) -> None:
        try:
            try:
                command(*arguments, **options)
            finally:
                sys.stdout.flush()
        except (typer.Exit, typer.BadParameter):
            raise
        except BrokenPipeError:
            discard(sys.stdout)
            raise typer.Exit(NO_READER_STATUS) from None
        except Exception as error:
            discard(sys.stdout)
            if os.environ.get("CDVA_DEBUG"):
                sys.excepthook(type(error), error, error.__traceback__)
            warn(command_line_message(error))
            raise typer.Exit(ERROR_STATUS) from None

    return run


def command_line_message(error: BaseException) -> str:
    if isinstance(error, ArgumentError):
        options = tuple(f"--{argument.replace('_', '-')}" for argument in error.arguments)
        return str(ArgumentError(options, error.problem))
    return describe(error)


def end_soon_after_interrupt() -> None:
    """Give a command a moment to tidy up after Ctrl-C, and then end it wherever it is.

    Python raises KeyboardInterrupt only between the steps of its main thread, and then waits for the other
    threads. Every file that we write survives a kill. A command with its own handler sees to its own end.
    """
    listening, ringing = socket.socketpair()
    ringing.setblocking(False)
    signal.set_wakeup_fd(ringing.fileno(), warn_on_full_buffer=False)

    def watch() -> None:
        with listening, ringing:
            while True:
                is_interrupt = listening.recv(1)[0] == signal.SIGINT
                if is_interrupt and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                    time.sleep(_TIDYING_SECONDS)
                    os._exit(INTERRUPTED_STATUS)

    threading.Thread(target=watch, daemon=True).start()
