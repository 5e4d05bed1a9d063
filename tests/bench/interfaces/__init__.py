"""Every route, page and command, timed from outside at a small and a ten times larger size."""

import statistics
import tempfile
import time
from pathlib import Path

import click

from tests.bench.interfaces import commands, routes
from tests.bench.interfaces.scene import SETTINGS, Absent, Scene

ROWS = [*routes.ROWS, *commands.ROWS]


def measure(harness, rows):
    """By row, a cell for each size. One that fails says why, and the others still run."""
    results = {row.name: {"unit": row.size.unit, "cells": []} for row in rows}
    with harness.stack("ours", **SETTINGS) as stack, tempfile.TemporaryDirectory() as folder:
        scene = Scene(harness, stack, Path(folder))
        for factor in 1, 10:
            for row in rows:
                size = row.size.small * factor
                if size or factor == 1:
                    click.echo(f"{row.name}, {size}" if size else row.name, err=True)
                    results[row.name]["cells"].append({"size": size} | _cell(scene, row, size))
    return results


def _cell(scene, row, size):
    times, answers = [], []
    try:
        scene.require(row.target)
        for call in row.calls(scene, size):
            started = time.perf_counter()
            answers.append(call())
            times.append((time.perf_counter() - started) * 1000)
    except Absent:
        return {"absent": True}
    except AssertionError as error:
        click.echo(f"  failed: {error}", err=True)
        return {"error": str(error)}
    cell = {"ms": statistics.median(times), "times_ms": times}
    if row.counts_503s:
        statuses = [status for each in answers for status in each]
        cell |= {"unavailable": statuses.count(503), "requests": len(statuses)}
    return cell
