"""The command line: a verb on a saved model, or else a run."""

import atexit
import gc
import io
import os
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from pkgutil import iter_modules

from spkframe.base import interrupts
from spkframe.base.errors import SpkframeError, remedy_for
from spkframe.base.text import printable
from spkframe.cli import parsing, verbs
from spkframe.cli.output import FAILED

BROKEN_PIPE = 141
"""The status that shells give a program killed by SIGPIPE, a signal that Windows lacks."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    interrupts.handle_signals()
    # Imports make many lasting objects; collecting among them, now and at exit, is time lost.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        status = _dispatch(sys.argv[1:])
        print(end="", flush=True)
    except KeyboardInterrupt as interrupt:
        print("\nInterrupted. Long training resumes if you run the same command.", file=sys.stderr)
        print(end="", flush=True)
        os._exit(128 + interrupts.signal_of(interrupt))  # without waiting for busy threads
    except BrokenPipeError:
        os._exit(BROKEN_PIPE)
    except SpkframeError as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory; use fewer kernels or less audio")
    except OSError as error:
        _fail(f"{error.filename or 'cannot go on'}: {remedy_for(error)}")
    # Python would exit with 1 from here on, which is how `verify` says "rejected".
    except SystemExit as request:
        if isinstance(request.code, str):
            _fail(request.code)
        sys.exit(FAILED if request.code else 0)
    except BaseException as error:
        print(printable(traceback.format_exc()), end="", file=sys.stderr)
        _fail(f"unexpected {type(error).__name__}; please report it, with the lines above")
    else:
        if status:
            sys.exit(status)


@interrupts.unmasked()
def _dispatch(arguments: list[str]) -> int:
    """Returns the exit status."""
    for module in iter_modules(verbs.__path__):
        import_module(f"{verbs.__name__}.{module.name}")
    if arguments == ["--version"]:
        print("spkframe", version("spkframe"))
    elif arguments and arguments[0] in parsing.VERBS:
        return parsing.run(arguments)
    else:
        from spkframe.runs.compose import run

        run(arguments)
    return 0


def _fail(message: str) -> None:
    with suppress(OSError):
        print(f"spkframe: {printable(message)}", file=sys.stderr)
    sys.exit(FAILED)
