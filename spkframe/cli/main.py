"""The command line: a verb on a saved model, or else a run."""

import atexit
import gc
import io
import os
import signal
import sys
from importlib import import_module
from importlib.metadata import version
from pkgutil import iter_modules

from spkframe.base import interrupts
from spkframe.base.errors import SpkframeError, remedy_for
from spkframe.cli import parsing, verbs
from spkframe.cli.output import FAILED


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    interrupts.handle_signals()
    # Imports make many lasting objects; collecting among them, now and at exit, is time lost.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        _dispatch(sys.argv[1:])
    except KeyboardInterrupt as interrupt:
        print("\nInterrupted. Long training resumes if you run the same command.", file=sys.stderr)
        sys.stdout.flush()
        os._exit(128 + interrupts.signal_of(interrupt))  # without waiting for busy threads
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except SpkframeError as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory; use fewer kernels or less audio")
    except OSError as error:
        _fail(f"{error.filename or 'cannot go on'}: {remedy_for(error)}")


@interrupts.unmasked()
def _dispatch(arguments: list[str]) -> None:
    for module in iter_modules(verbs.__path__):
        import_module(f"{verbs.__name__}.{module.name}")
    if arguments == ["--version"]:
        print("spkframe", version("spkframe"))
    elif arguments and arguments[0] in parsing.VERBS:
        sys.exit(parsing.run(arguments))
    else:
        from spkframe.runs.compose import run

        run(arguments)


def _fail(message: str) -> None:
    print(f"spkframe: {message}", file=sys.stderr)
    sys.exit(FAILED)
