"""The verb that serves the dashboard."""

from argparse import Namespace
from pathlib import Path

from spkframe.cli.output import FAILED
from spkframe.cli.parsing import verb


@verb("--uri --port")
def ui(given: Namespace) -> int:
    """Serve the MLflow dashboard on loopback."""
    from spkframe.runs.tracking import Tracking

    tracking = Tracking(uri=given.uri or Tracking.uri).checked(Path.cwd())
    return FAILED if tracking.serve_dashboard(given.port) else 0
