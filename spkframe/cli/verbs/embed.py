"""The verb that exports embeddings."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from spkframe.base.errors import Refusal, UnreadableError
from spkframe.base.text import counted, printable
from spkframe.cli.output import FAILED, say
from spkframe.cli.parsing import verb

OWN: dict[str, dict[str, Any]] = {
    "--out": {
        "type": Path,
        "required": True,
        "metavar": "FILE",
        "help": "an .npz, or Kaldi's .ark",
    },
    "--model": {"type": Path, "help": "a model.spk (default: the pretrained network)"},
}


@verb("audio --out --model --json", own=OWN)
def embed(given: Namespace) -> int:
    """Write a vector for each recording. The status is 2 if any could not be read."""
    from spkframe.training import embedding

    refused: dict[str, Refusal] = {}

    def leave_out(name: str, cause: Refusal) -> None:
        refused[name] = cause
        print(printable(f"Left out {name}: {cause}"), file=sys.stderr)

    found = embedding.embed(given.audio, given.out, model=given.model, on_refusal=leave_out)
    count, dims = found.vectors.shape
    record = {
        "out": str(given.out),
        "embeddings": count,
        "dimensions": dims,
        "left_out": [*refused],
    }
    say(given, record, f"Wrote {counted(count, 'embedding')} of {dims} dimensions to {given.out}.")
    return FAILED * any(isinstance(cause, UnreadableError) for cause in refused.values())
