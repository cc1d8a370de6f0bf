"""I-vectors."""

from spkframe import Family

IVECTORS: dict[str, Family] = {}
