"""A second process, in which reports are drawn and MLflow is called, one task after another.

Matplotlib and MLflow take longer to import than most models take to train, and in a thread they
would keep the interpreter from the training. The process also outlives a run that is killed, and
so can record that it was.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

_process: subprocess.Popen | None = None
_has_work = False
_sending = threading.RLock()


def start(*warm_up: Callable[[], object]) -> None:
    """Have the process running. Nobody waits for the `warm_up` tasks unless others follow."""
    global _process
    with _sending:
        if _process is None:
            _process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the run, whose end this must record
            )
            for function in warm_up:
                _write(function, (), answers=False)


def send(function: Callable[..., object], *arguments: Any) -> None:
    """Have `function` called in its turn; or here and now, if the process was not started."""
    global _has_work
    if _process is None:
        function(*arguments)
    else:
        _has_work = True
        _write(function, arguments, answers=False)


def ask(function: Callable[..., Any], *arguments: Any) -> Any:
    """What `function` returns, once all that was sent is done; None if the process has died."""
    global _has_work
    if _process is None:
        return function(*arguments)
    assert _process.stdout
    _has_work = True
    _write(function, arguments, answers=True)
    with suppress(EOFError):
        return pickle.load(_process.stdout)
    return None


def wait() -> None:
    """Return once all that was sent is done."""
    ask(int)


def stop() -> None:
    """End the process, after all that was sent. What a job that is left behind sends is lost."""
    global _process, _has_work
    if _process:
        assert _process.stdin
        if not _has_work:
            _process.kill()
        with _sending, suppress(OSError):
            _process.stdin.close()
        with _process:
            _process.wait()
        _process, _has_work = None, False


def _write(function: Callable[..., object], arguments: tuple, answers: bool) -> None:
    assert _process and _process.stdin
    task = pickle.dumps((function, arguments, answers))
    with _sending, suppress(OSError, ValueError):  # the process has died, or is being stopped
        pickle.dump(task, _process.stdin)
        _process.stdin.flush()


def _serve() -> None:
    """Do the tasks that come on standard input until it closes, as it does if the run dies."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    gc.set_threshold(100_000)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    tasks = SimpleQueue[bytes | None]()

    def receive() -> None:  # apart from the work, so that a full pipe never holds the run up
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                tasks.put(pickle.load(sys.stdin.buffer))
        tasks.put(None)

    threading.Thread(target=receive).start()
    for task in iter(tasks.get, None):
        function, arguments, answers = pickle.loads(task)
        result = None
        try:
            result = function(*arguments)
        except Exception:
            traceback.print_exc()
        if answers:
            with suppress(OSError):
                os.write(replies.fileno(), pickle.dumps(result))
    gc.freeze()  # or the exit would walk all of MLflow's objects


if __name__ == "__main__":
    _serve()
