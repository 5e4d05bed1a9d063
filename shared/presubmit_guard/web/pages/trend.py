"""A job's health from day to day, as a small drawing."""

from collections.abc import Sequence

from msgspec import Struct

from presubmit_guard.insights.job_health import DayHealth

# A trend is scaled to its worst day, but one failure in a thousand must not fill the height.
_LEAST_SCALE = 0.1
_HEIGHT = 20


class Trend(Struct, frozen=True):
    """SVG paths, in which a day is one unit wide. A day's flakes stand on its failures."""

    ran: str
    failed: str
    flaky: str


def trend(days: Sequence[DayHealth]) -> Trend:
    busy = {x: day for x, day in enumerate(days) if day.commits}
    scale = max([_LEAST_SCALE, *((day.failed + day.flaky) / day.commits for day in busy.values())])
    failed, flaky = [], []
    for x, day in busy.items():
        red, amber = (_HEIGHT * count / day.commits / scale for count in (day.failed, day.flaky))
        failed += [f"M{x} 0v{-red:.1f}"] * bool(red)
        flaky += [f"M{x} {-red:.1f}v{-amber:.1f}"] * bool(amber)
    return Trend("".join(f"M{x} 0v2" for x in busy), "".join(failed), "".join(flaky))
