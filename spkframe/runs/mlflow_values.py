"""A run's settings, figures, corpora and packages in the forms that MLflow takes."""

import json
import re
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from spkframe.base.text import printable
from spkframe.runs.provenance import Dataset

LONGEST_VALUE, LONGEST_KEY = 6000, 250


def valid_key(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", str(name))[:LONGEST_KEY]


def as_texts(values: dict[str, Any]) -> dict[str, str]:
    return {valid_key(key): printable(str(value))[:LONGEST_VALUE] for key, value in values.items()}


def dataset_input(dataset: Dataset) -> Any:
    from mlflow import entities

    described = entities.Dataset(
        name=printable("/".join(Path(dataset.source).parts[-2:])),
        digest=dataset.digest,
        source_type="http" if "://" in dataset.source else "local",
        source=json.dumps({"url" if "://" in dataset.source else "uri": dataset.source}),
        profile=json.dumps({"num_rows": dataset.utterances, "speakers": dataset.speakers}),
    )
    context = entities.InputTag("mlflow.data.context", dataset.role)
    return entities.DatasetInput(described, [context])


def numbers_in(figures: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, float, int]]:
    """The name, value and step of each number in the content of metrics.json."""
    for key, value in figures.items():
        match value:
            case dict() if key != "tests" or len(value) > 1:
                yield from numbers_in(value, f"{prefix}{key}/")
            case [low, high] if key.endswith("_interval"):
                yield from numbers_in({f"{key}_low": low, f"{key}_high": high}, prefix)
            case list():
                yield from numbers_in(
                    {f"{key}/{n}": each for n, each in enumerate(value, 1)}, prefix
                )
            case int() | float():
                yield prefix + key, float(value), 0


def requirement(package: str) -> str:
    """By where it was installed from, if not an index: the name there may be a stranger's."""
    installed = distribution(package)
    match json.loads(installed.read_text("direct_url.json") or "null"):
        case {"url": url, "vcs_info": {"vcs": system, "commit_id": commit}}:
            return f"{package} @ {system}+{url}@{commit}"
        case {"url": url}:
            return f"{package} @ {url}"
    return f"{package}=={installed.version}"
