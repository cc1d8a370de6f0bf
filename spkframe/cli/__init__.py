"""The command line: a verb on a saved model, or else a run."""

import atexit
import gc
import io
import os
import signal
import sys
from importlib.metadata import version

from spkframe.errors import SpkframeError, remedy_for

FAILED = 2


def main() -> None:
    from spkframe.cli import verbs

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, lambda *_: _interrupt(signal.SIGTERM))
    # Imports make many lasting objects; collecting among them, now and at exit, is time lost.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    arguments = sys.argv[1:]
    try:
        if arguments == ["--version"]:
            return print("spkframe", version("spkframe"))
        if arguments and arguments[0] in verbs.VERBS:
            sys.exit(verbs.run(arguments))
        from spkframe.runs.compose import run

        run(arguments)
    except KeyboardInterrupt as interrupt:
        print("\nInterrupted. Long training resumes if you run the same command.", file=sys.stderr)
        sys.stdout.flush()
        os._exit(128 + (interrupt.args or [signal.SIGINT])[0])  # without waiting for busy threads
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except SpkframeError as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory; use fewer kernels or less audio")
    except OSError as error:
        _fail(f"{error.filename or 'cannot go on'}: {remedy_for(error)}")


def _interrupt(number: int) -> None:
    raise KeyboardInterrupt(number)


def _fail(message: str) -> None:
    print(f"spkframe: {message}", file=sys.stderr)
    sys.exit(FAILED)
