import logging
import subprocess
import sys

import pytest

from spkframe import SpkframeError
from spkframe.data.lists import LineError

ESCAPE = "\x1b]0;title\x07"
FAULTY_VERB = """
import signal, sys
from spkframe.cli import main, parsing

del signal.SIGPIPE  # as on Windows

@parsing.verb("speaker")
def fail(given):
    exec(given.speaker)

main.main()
"""


@pytest.mark.parametrize(
    ("statement", "status", "message"),
    [
        (f"raise RuntimeError({ESCAPE!r})", 2, "unexpected RuntimeError"),
        (f"open({ESCAPE!r})", 2, r"\x1b]0;title\x07: no such file"),
        ("sys.exit(1)", 2, ""),
        ("sys.exit('a library gave up')", 2, "spkframe: a library gave up"),
        ("raise BrokenPipeError", 141, ""),
    ],
)
def test_no_failure_looks_like_a_rejection(statement, status, message):
    command = [sys.executable, "-c", FAULTY_VERB, "fail", statement]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status
    assert message in done.stderr and "\x1b" not in done.stderr


def test_errors_and_warnings_carry_no_escape_codes(caplog):
    logging.getLogger("spkframe").warning("No speech in %s", ESCAPE)
    for text in (caplog.messages[0], SpkframeError(ESCAPE), LineError(ESCAPE, 1, "wrong")):
        assert r"\x1b]0;title\x07" in str(text)
    assert str(SpkframeError("علی\u200cرضا\n山田\u3000太郎")) == "علی\u200cرضا\n山田\u3000太郎"
