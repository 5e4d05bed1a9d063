import json
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import click

from presubmit_guard.local.servers import running_servers
from presubmit_guard.local.stack import backend_environment
from tests.bench import gate, history, interfaces, memory, readers, webhooks
from tests.bench.chart import chart
from tests.bench.harness import Harness
from tests.bench.probes import PROBES
from tests.bench.pull_request import compare
from tests.bench.report import markdown
from tests.bench.workloads import DESIGNS, TRANSACTION_CAP_S, WORKLOADS, Workload

PARTS = ("pull-request", "workloads", "interfaces", "readers", "probes", "history", "memory")


@click.command()
@click.option("--quick", is_flag=True, help="One short run, by default of the smallest burst.")
@click.option("--json", "as_json", is_flag=True, help="Print every run's figures as JSON.")
@click.option("--save", type=click.File("w"), help="Also write that JSON to a file.")
@click.option("--chart", "svg", type=click.File("w"), help="Also draw the run as SVG.")
@click.option("--repeats", type=click.IntRange(1), default=3, show_default=True)
@click.option("--cap", default=90, show_default=True, help="Seconds after which a run stops.")
@click.option("--only", "parts", multiple=True, type=click.Choice(PARTS))
@click.option("--workload", "workloads", multiple=True, type=click.Choice(list(WORKLOADS)))
@click.option("--design", "designs", multiple=True, type=click.Choice(DESIGNS), help="And ours.")
@click.option("--row", "texts", multiple=True, help="The interfaces whose names hold this text.")
@click.option("--load", "loads", multiple=True, help="The memory loads whose names hold this text.")
def main(quick, as_json, save, svg, repeats, cap, parts, workloads, designs, texts, loads):
    """Measure our design against its rivals, on the emulators and real Redis.

    To measure another version, put its `shared` folder on PYTHONPATH, and ask for interfaces or
    for `--design ours`.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    started, rows, parts = time.monotonic(), _rows(texts), set(parts)
    if texts:
        parts.add("interfaces")
    if loads:
        parts.add("memory")
    if workloads or designs or (quick and not parts):
        parts.add("workloads")
    if quick:
        repeats, cap, workloads = (1, cap, workloads) if workloads else (1, 6, ["burst 200"])
    parts = parts or set(PARTS)
    designs = [each for each in DESIGNS if each in ("ours", *(designs or DESIGNS))]
    results = {"gate": {}, "interfaces": {}, "probes": {}, "history": {}}
    with tempfile.TemporaryDirectory() as logs, running_servers("real", Path(logs)) as servers:
        os.environ.update(backend_environment(servers, "bench"))
        harness = Harness(servers, Path(logs))
        # The emulators run on a JVM, and are several times slower until it has compiled them.
        gate.measure(harness, "ours", Workload(500), 30)
        if "pull-request" in parts:
            results["pull_request"] = compare.measure(harness)
        if "workloads" in parts:
            if "ordered" in designs and not quick:
                gate.measure(harness, "ordered", Workload(300), 30)
            for name in workloads or WORKLOADS:
                results["gate"][name] = _race(harness, name, designs, repeats, cap)
        if "interfaces" in parts:
            results["interfaces"] = interfaces.measure(harness, rows)
        for _ in range(repeats if "probes" in parts else 0):
            for name, probe in PROBES.items():
                results["probes"].setdefault(name, []).append(probe(harness))
        if "history" in parts:
            results["history"] = history.measure(harness)
        if "readers" in parts:
            results["readers"] = readers.measure(harness)
        if "memory" in parts:
            results["memory"] = memory.measure(harness, loads)
    if save:
        json.dump(results, save, indent=1)
    click.echo(json.dumps(results, indent=1) if as_json else markdown(results))
    if svg:
        svg.write(chart(results))
    click.echo(f"Took {(time.monotonic() - started) / 60:.1f} minutes.", err=True)
    has_error = any("error" in c for row in results["interfaces"].values() for c in row["cells"])
    sys.exit(
        has_error
        or _lacks_a_verdict(results["gate"])
        or memory.has_failed(results.get("memory", {}))
    )


def _lacks_a_verdict(races):
    """A design that is broken must not pass for a slow one. Only *transaction* may be cut off."""
    stuck = [
        f"{design} in {name}"
        for name, designs in races.items()
        for design, runs in designs.items()
        if design not in ("transaction", "empty") and not all("verdict_s" in run for run in runs)
    ]
    return bool(stuck) and f"No verdict from {', '.join(stuck)}."


def _rows(texts):
    def matching(text):
        return [row for row in interfaces.ROWS if text in row.name.replace("`", "")]

    if unknown := [text for text in texts if not matching(text)]:
        raise click.BadParameter(f"no row's name holds {unknown[0]!r}", param_hint="--row")
    chosen = [row for text in texts for row in matching(text)]
    return [row for row in interfaces.ROWS if row in chosen or not texts]


def _race(harness, name, designs, repeats, cap_s):
    workload, results = WORKLOADS[name], {}
    measure = webhooks.measure if workload.webhooks else gate.measure
    for repeat in range(repeats):  # Designs take turns, so that drift hits them alike.
        for design in designs:
            capped = any(run["unanswered"] for run in results.get(design, ()))  # Once is enough.
            if repeat < workload.runs(design, repeats) and not capped:
                click.echo(f"{name}, {design}, run {repeat + 1}", err=True)
                own_s = min(cap_s, TRANSACTION_CAP_S) if design == "transaction" else cap_s
                run = measure(harness, design, workload, own_s) | {"cap_s": own_s}
                results.setdefault(design, []).append(run)
    return results


if __name__ == "__main__":
    main()
