"""Results as Markdown. docs/performance.md takes the sections that sum up, and not the details."""

import statistics

from tests.bench import memory, readers
from tests.bench.history import COMMITS, JOBS
from tests.bench.interfaces.row import FEW, MANY
from tests.bench.markdown import TIMES, figure, prose, spread, table
from tests.bench.pull_request.report import bill, pull_request
from tests.bench.workloads import CHOICES, WORKLOADS

COLUMNS = {
    "verdict_s": "To verdict, s",
    "latency_ms": "Request latency, ms",
    "reads": "Reads per report",
    "sweep_reads": "Sweep's reads per report",
    "writes": "Writes per report",
    "guard_writes": "Guard writes",
}
_RIVALS = "recount", "grouped recount", "ordered"
_SLOWEST = 5


def markdown(results):
    sections = {
        "pull_request": (pull_request, bill),
        "gate": (_ratios, _workloads),
        "interfaces": (_slowest, _interfaces),
        "readers": (readers.report,),
        "memory": (memory.report,),
        "probes": (_probes,),
        "history": (_history,),
    }
    found = (
        each(results[part]) for part in sections if results.get(part) for each in sections[part]
    )
    return "\n\n".join(block for blocks in found for block in blocks)


def _ratios(gate):
    def median(runs):
        """A run without a verdict would have taken longer than its cap."""
        return statistics.median(run.get("verdict_s", run["cap_s"]) for run in runs)

    def over(these, those):
        if not (these and those and all("verdict_s" in run for run in those)):
            return ""
        bound = "" if all("verdict_s" in run for run in these) else "over "
        return f"{bound}{median(these) / median(those):.2f}{TIMES}"

    rows = []
    for name, designs in gate.items():
        ours, others = designs["ours"], gate.get(WORKLOADS[name].compared_with, designs)
        cells = [over(others.get(rival), ours) for rival in _RIVALS]
        if any(cells := [*cells, over(ours, others.get("empty"))]):
            rows.append([name, *cells])
    if rows:
        header = [f"*{rival.capitalize()}* over ours" for rival in _RIVALS]
        yield "## Bursts"
        yield table(["Workload", *header, "Ours over *empty*"], rows)


def _workloads(gate):
    rows, peaks, losses = [], [], []
    for name, designs in gate.items():
        for design, runs in designs.items():
            paced_empty = design == "empty" and WORKLOADS[name].gap_s
            cells = [_cell(runs, key, required=not paced_empty) for key in COLUMNS]
            rows.append([name if design == "ours" else "", design, str(len(runs)), *cells])
            failed, late = (sum(run[key] for run in runs) for key in ("failed", "unanswered"))
            if failed or late:
                losses.append(
                    f"In {name}, *{design}* failed {failed:,} reports and left {late:,} unanswered"
                    f" after {runs[0]['cap_s']} s."
                )
        peaks += (run["peak_mib"] for run in designs["ours"])
    yield "## Every workload"
    yield table(["Workload", "Design", "Runs", *COLUMNS.values()], rows)
    yield prose(
        f"Cells are the median and range. {' '.join(losses)}{' ' * bool(losses)}"
        f"No {'other ' * bool(losses)}report failed or went unanswered."
        f" Our functions' memory peaked at {max(peaks):.0f} MiB."
    )
    yield "To keep the benchmark short:"
    yield "\n".join(prose(each, initial_indent="- ", subsequent_indent="  ") for each in CHOICES)


def _cell(runs, key, required):
    values = [run[key] for run in runs if key in run]
    if key != "verdict_s" or not required or len(values) == len(runs):
        return spread(values) if values else ""
    return f"{spread(values)}; none in {len(runs) - len(values)}" if values else "none"


def _slowest(results):
    largest = {name: each["cells"][-1] for name, each in results.items()}
    timed = {name: cell["ms"] for name, cell in largest.items() if "ms" in cell}
    if timed:
        rows = [
            [name, f"{largest[name]['size']:,} {results[name]['unit']}", figure(timed[name])]
            for name in sorted(timed, key=timed.get, reverse=True)
            if largest[name]["size"]
        ]
        yield "## The slowest interfaces"
        yield prose(
            f"At their larger size, half of the {len(timed)} take under"
            f" {figure(statistics.median(timed.values()))} ms. These are the slowest:"
        )
        yield table(["Interface", "Size", "ms"], rows[:_SLOWEST])


def _interfaces(results):
    def shown(cell):
        if "ms" not in cell:
            return "absent" if "absent" in cell else "**failed**"
        if "unavailable" in cell:
            return f"{figure(cell['ms'])}; 503s: {cell['unavailable']} of {cell['requests']}"
        return figure(cell["ms"])

    rows = []
    for name, result in results.items():
        cells = result["cells"]
        sizes = " and ".join(f"{cell['size']:,}" for cell in cells if cell["size"])
        small, large, *_ = *map(shown, cells), ""
        rows.append([name, f"{sizes} {result['unit']}".strip(), small, large])
    yield "## Every route, page and command"
    yield prose(
        f"Through HTTP, or from the start of a process to its end. A cell is the median of {MANY}"
        f" calls for the quick rows, down to {FEW} for the slow ones. The store holds only that"
        " row's data."
    )
    yield table(["Interface", "Sizes", "Small, ms", "Large, ms"], rows)


def _probes(probes):
    ms = {name: statistics.median(each) for name, each in probes.items()}
    warm, start = ms["get-tasks, 454, warm"], ms["cold start, ours"]
    yield "## The cache and cold starts"
    yield prose(
        f"A warm read of 454 tasks takes {figure(warm)} ms, and"
        f" {ms['get-tasks, 454, cold'] / warm:.0f} times as long when the cache is empty."
        f" A cold start takes {figure(start)} ms, where importing the three clients alone takes"
        f" {figure(ms['cold start, imports'])}."
    )
    yield "## Every probe"
    yield table(["Measurement", "ms"], [[name, spread(each)] for name, each in probes.items()])


def _history(results):
    yield "## The tree and job health"
    yield prose(
        f"The tree is {COMMITS} commits of {JOBS} tasks each, and health is of {JOBS} jobs. The"
        " emulator's queries are too slow at this size, so the warm tree is compared with reading"
        " its tasks by id, which is the least that an uncached tree could cost."
    )
    yield table(["Measurement", ""], [[name, figure(value)] for name, value in results.items()])
