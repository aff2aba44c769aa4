"""Self-contained HTML pages. The templates escape every value."""

from pathlib import Path
from typing import Any

import jinja2

from compiler_opt.support import storage

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters["bytes"] = "{:,}".format
_ENVIRONMENT.filters["signed"] = "{:+,}".format


def write(path: Path, template: str, **values: Any) -> None:
    """Fills in a template, and writes the page."""
    page = _ENVIRONMENT.get_template(template).render(**values)
    storage.write(path, page.encode(errors="backslashreplace"))
