"""The rgsdist page of dask's dashboard. The scheduler loads `routes` from this module."""

from datetime import timedelta
from functools import cache
from importlib import resources

import jinja2
from distributed.http.utils import RequestHandler

BOARD = "rgsdist"  # its name among the scheduler's extensions


@cache
def _template() -> jinja2.Template:
    source = resources.files(__package__).joinpath("dashboard.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["duration"] = lambda seconds: timedelta(seconds=round(seconds))
    environment.filters["grouped"] = "{:,}".format
    return environment.from_string(source)


class _Page(RequestHandler):
    def get(self) -> None:
        board = self.server.extensions.get(BOARD)
        self.set_header("Cache-Control", "no-store")
        self.write(_template().render(view=board and board.look()))


routes: list[tuple[str, type, dict]] = [("/rgsdist", _Page, {})]
