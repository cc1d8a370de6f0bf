"""The verb that measures a saved model."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from spkframe.cli.parsing import verb
from spkframe.scoring.metrics import TARGET_PRIOR

OWN: dict[str, dict[str, Any]] = {
    "list": {"type": Path, "help": "a labelled corpus, or a list of trials"},
    "--out": {"type": Path, "metavar": "FOLDER", "help": "for the report (default: in outputs/)"},
    "--trials-root": {
        "metavar": "PATH",
        "help": "the folder, Kaldi folder or embeddings that trials name (default: the list's)",
    },
    "--trials-enrol": {"metavar": "FILE", "help": "a spk2utt file of the trials' enrolments"},
    "--target-prior": {
        "type": float,
        "default": TARGET_PRIOR,
        "metavar": "SHARE",
        "help": "in the detection cost of trials (default: %(default)s)",
    },
}


@verb("model list --out --trials-root --trials-enrol --target-prior --json", own=OWN)
def evaluate(given: Namespace) -> None:
    """Measure a saved model on a labelled corpus, or on trials, and write its report."""
    from datetime import datetime

    from spkframe.runs.measuring import measure

    folder = given.out or Path("outputs", f"{datetime.now():%Y-%m-%d_%H-%M-%S_%f}")
    options = given.trials_root, given.trials_enrol, given.target_prior
    result = measure(given.model, given.list, folder, *options)
    print(json.dumps(result.metrics) if given.json else result.summary)
