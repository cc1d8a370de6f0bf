"""The verb that lists what is installed."""

from argparse import Namespace

from spkframe.cli.output import say
from spkframe.cli.parsing import verb
from spkframe.contracts.registry import algorithms_for, registry


@verb("--json")
def plugins(given: Namespace) -> None:
    """List the components, their packages, and the algorithms that train each model."""
    for group, options in registry().options.items():
        for name, (component, package) in options.items():
            record = {"group": group, "name": name, "package": package}
            algorithms = algorithms_for(component) if group == "model" else []
            pairs = f"algo={','.join(algorithms)}" if algorithms else ""
            say(
                given,
                record | ({"algorithms": algorithms} if pairs else {}),
                f"{f'{group}={name}':<28}{package:<18}{pairs}".rstrip(),
            )
