"""The pull request's figures, and the monthly bill that follows from them, as Markdown."""

from statistics import median

from tests.bench.markdown import figure, prose, spread, table
from tests.bench.pull_request.compare import OURS, RELEASE
from tests.bench.pull_request.shapes import (
    BUSY,
    FAILING,
    LARGE,
    SHAPES,
    SMALL,
    USUAL,
    USUAL_WITHOUT_REDIS,
)

_COUNTS = {
    "reads": "Firestore reads",
    "writes": "Firestore writes",
    "messages": "Messages",
    "log_lines": "Log lines",
    "calls": "Calls to GitHub",
}
_PUBLISHED = USUAL, FAILING, LARGE, SMALL
_CALLS_AN_HOUR, _WRITES_AN_HOUR = 5000, 500  # An installation's limits.
_TEAMS = {SMALL: 30, USUAL: 1000}  # Pushes a day.
_DAYS, _GIB = 30, 2**30
_SWEEPS = _DAYS * 24 * 60


def pull_request(results):
    old, new = (results[version]["counts"] for version in (RELEASE, OURS))
    header = [f"One commit, with {RELEASE} in brackets", *_COUNTS.values(), "Pushes an hour"]
    rows = {
        name: [
            name,
            *(f"{new[name][key]:,} ({old[name][key]:,})" for key in _COUNTS),
            f"{_ceiling(new, name)} ({_ceiling(old, name)})",
        ]
        for name in SHAPES
        if name != BUSY
    }
    ours, released = (results[version]["wait_ms"] for version in (OURS, RELEASE))
    yield "## A pull request on GitHub"
    yield table(header, [rows.pop(name) for name in _PUBLISHED])
    yield prose(
        f"The green check comes {figure(median(ours))} ms after the last webhook, where {RELEASE}"
        f" took {figure(median(released))}. A run that can never count, such as a comment's, costs"
        f" {new[USUAL]['calls_for_a_comment']} calls."
    )
    yield "## Other pull requests"
    yield table(header, list(rows.values()))
    yield f"The waits were {spread(ours)} ms, and {spread(released)} for {RELEASE}."


def _ceiling(counts, name):
    """Failures are played again near the limit, where their excerpts may wait."""
    return max(
        min(
            _CALLS_AN_HOUR // counts[each]["calls"], _WRITES_AN_HOUR // counts[each]["check_writes"]
        )
        for each in ([name, BUSY] if name == FAILING else [name])
    )


def bill(results):
    teams = [
        _items(results[OURS]["counts"][shape], SHAPES[shape], pushes * _DAYS)
        for shape, pushes in _TEAMS.items()
    ]
    rows = [[*item, *(f"${team[item]:,.2f}" for team in teams)] for item in teams[0]]
    rows.append(["**Total**", "", *(f"**${sum(team.values()):,.0f}**" for team in teams)])
    header = [f"{figure(n)} pushes a day of {SHAPES[s].jobs} jobs" for s, n in _TEAMS.items()]
    yield "## The monthly bill"
    yield table(["Item", "Price", *header], rows)
    pushes, jobs = round(_break_even(results[OURS]["counts"]), -1), SHAPES[USUAL].jobs
    yield f"Redis pays for itself from about {pushes:,.0f} pushes a day of {jobs} jobs."


def _break_even(counts):
    """The pushes a day at which the bill is the same with Redis and without."""

    def saved(pushes):
        with_it, without = (
            sum(_items(counts[each], SHAPES[each], pushes * _DAYS).values())
            for each in (USUAL, USUAL_WITHOUT_REDIS)
        )
        return without - with_it

    return -saved(0) / (saved(1) - saved(0))


def _items(counts, shape, commits):
    """Dollars a month, by item and its price. docs/performance.md gives the assumptions."""
    webhooks = (counts["webhooks"] + 2 * shape.jobs) * commits
    messages = counts["messages"] * commits + _SWEEPS
    reads = counts["reads"] * commits + counts["reads_of_an_idle_sweep"] * _SWEEPS
    lines = counts["log_lines"] * commits + _SWEEPS + webhooks + messages
    stored_gib = 2 * counts["stored_bytes"] * commits * 12 / _GIB
    return {
        ("Firestore reads", "$0.03 per 100,000"): reads * 0.03e-5,
        ("Firestore writes", "$0.09 per 100,000"): counts["writes"] * commits * 0.09e-5,
        ("Storage, after a year", "$0.72 a GiB"): stored_gib * (0.15 + 0.15 + 14 * 0.03),
        ("Requests", "$0.40 a million"): (webhooks + messages) * 0.4e-6,
        ("The functions' time", "$0.0000253 a second"): (webhooks * 0.1 + messages * 0.2) * 253e-7,
        ("Logs", "$0.50 a GiB"): lines * 1000 / _GIB * 0.5,
        ("Pub/Sub", "$40 a TiB"): messages * 2000 / _GIB / 1024 * 40,
        ("Redis", "$0.049 an hour"): 0.049 * 24 * _DAYS * shape.has_redis,
    }
