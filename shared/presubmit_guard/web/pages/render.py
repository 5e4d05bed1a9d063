"""Templates to responses. Everything is escaped, and only the page's own script and style run."""

import base64
import hashlib
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

import jinja2
from werkzeug import Response

from presubmit_guard.rules.text import web_link

_TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, status: int = 200, **values: object) -> Response:
    environment, policy = _load()
    html = environment.get_template(template).render(values)
    headers = {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"}
    return Response(html, status, headers, mimetype="text/html")


@cache
def _load() -> tuple[jinja2.Environment, str]:
    script, style = ((_TEMPLATES / name).read_text("utf-8") for name in ("page.js", "page.css"))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(script=script, style=style, link=_link)
    environment.filters.update(time=_time, duration=_duration, web_link=web_link)
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
    return environment, policy


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _link(page: str, **query: object) -> str:
    return f"/status{page}?{urlencode(query, safe='/')}"


def _time(epoch_ms: int) -> str:
    return f"{datetime.fromtimestamp(epoch_ms / 1000, UTC):%Y-%m-%d %H:%M} UTC"


def _duration(ms: int) -> str:
    minutes, seconds = divmod(max(round(ms / 1000), 0), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
