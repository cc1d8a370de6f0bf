"""What the verbs print, and their exit statuses."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from spkframe.base.text import printable
from spkframe.recognition.decisions import Decision
from spkframe.recognition.recogniser import Recogniser

REJECTED, FAILED = 1, 2


def say(given: Namespace, record: dict[str, Any], text: str) -> None:
    print(json.dumps(record) if given.json else printable(text))


def warn_if_closed(recogniser: Recogniser) -> None:
    if reason := recogniser.closed_set_reason:
        print(f"This model is closed-set, so every voice gets a name: {reason}.", file=sys.stderr)


def print_decisions(
    decisions: Iterable[Decision], as_json: bool, accepted: str, rejected: str
) -> set[str | None]:
    """Returns the reasons that occurred."""
    reasons = set()
    for decision in decisions:
        reasons.add(decision.reason)
        print(
            json.dumps(asdict(decision))
            if as_json
            else printable(_describe(decision, accepted, rejected)),
            flush=True,
        )
    return reasons


def _describe(decision: Decision, accepted: str, rejected: str) -> str:
    where = decision.path
    if decision.end is not None:
        where += f" [{decision.start or 0:.1f}-{decision.end:.1f} s]"
    if decision.score is None:
        return f"{where}: {str(decision.reason).replace('_', ' ')} ({decision.detail})"
    odds = "" if decision.probability is None else f", probability {decision.probability:.2f}"
    limit = "" if decision.threshold is None else f", threshold {decision.threshold:.2f}"
    verdict = (accepted if decision else rejected).format(decision.candidate)
    others = "".join(
        f"\n  {place}. {name} ({score:.2f})"
        for place, (name, score) in enumerate(decision.ranking[1:], 2)
    )
    return f"{where}: {verdict} (score {decision.score:.2f}{limit}{odds}){others}"
