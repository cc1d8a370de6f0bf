"""report.html: one page with nothing to fetch."""

from pathlib import Path
from typing import Any, NamedTuple

from spkframe.runs import charts


class Page(NamedTuple):
    """A report, as data that can be sent to the side process."""

    template: str
    """The name of a file in templates/ that extends page.html."""
    context: dict[str, Any]
    """What the template shows, with `findings` and `settings` for page.html."""

    def render(self) -> str:
        from jinja2 import Environment, FileSystemLoader
        from markupsafe import Markup

        folder = Path(__file__).parent / "templates"
        pages = Environment(loader=FileSystemLoader(folder), autoescape=True)
        pages.filters["svg"] = lambda chart: Markup(charts.svg(chart))
        return pages.get_template(self.template).render(self.context)
