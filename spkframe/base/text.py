"""Words for messages."""


def counted(count: int, noun: str) -> str:
    """`1 speaker`, or `2 speakers`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """Text in which a name or path cannot send commands to the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
