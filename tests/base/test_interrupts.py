import subprocess
import sys

import pytest

from spkframe.base.interrupts import unmasked


def test_an_interrupt_inside_other_errors_is_still_an_interrupt():
    with pytest.raises(KeyboardInterrupt, match="15"), unmasked():
        wrapped = SystemError()
        wrapped.__cause__ = KeyboardInterrupt(15)
        raise SystemError from wrapped
    with pytest.raises(SystemError), unmasked():
        raise SystemError from ValueError()


def test_an_interrupt_inside_a_destructor_is_not_lost():
    code = (
        "import signal, time, spkframe.base.interrupts as i; i.handle_signals();"
        "type('A', (), {'__del__': lambda _: signal.raise_signal(signal.SIGTERM)})();"
        "time.sleep(30)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode and done.stderr.endswith("KeyboardInterrupt: 15\n")
