"""The verb that serves the dashboard."""

from argparse import Namespace

from spkframe.cli.parsing import verb


@verb("--uri --port")
def ui(given: Namespace) -> None:
    """Serve the MLflow dashboard on loopback."""
    from spkframe.runs.tracking import Tracking

    Tracking(uri=given.uri or Tracking.uri).serve_dashboard(given.port)
