"""What a recogniser says of one recording."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Decision:
    path: str
    speaker: str | None = None
    """None unless accepted."""
    candidate: str | None = None
    """The best match or, in verification, the claimed speaker."""
    score: float | None = None
    threshold: float | None = None
    """None in closed-set identification."""
    reason: str | None = None
    """Why there is no speaker: `unknown`, `no_speech` or `unreadable`."""
    detail: str | None = None
    start: float | None = None
    end: float | None = None
    ranking: tuple[tuple[str, float], ...] = ()
    """The top speakers and their scores, best first."""
    probability: float | None = None
    """That the candidate spoke, at even odds of a stranger beforehand; None unless calibrated."""

    def __bool__(self) -> bool:
        return self.speaker is not None
