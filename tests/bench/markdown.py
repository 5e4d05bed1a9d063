"""Figures, tables and paragraphs as docs/performance.md writes them."""

import statistics
import textwrap

TIMES = "\N{MULTIPLICATION SIGN}"


def figure(value):
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def spread(values):
    low, middle, high = map(figure, (min(values), statistics.median(values), max(values)))
    return middle if low == high else f"{middle} ({low} to {high})"


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def prose(text, **indents):
    return textwrap.fill(text, 100, break_on_hyphens=False, **indents)
