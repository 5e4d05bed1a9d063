"""Lengths of time, in the milliseconds that the whole service counts in."""

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
