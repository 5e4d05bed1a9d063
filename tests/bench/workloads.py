"""What is sent, to which designs, and how often."""

from dataclasses import dataclass, replace

DESIGNS = ("ours", "recount", "grouped recount", "ordered", "transaction", "empty")
ORDERED_TOPIC = "ordered-reports"
CLIENTS = 32
DELAY_MS = 15
TRANSACTION_CAP_S = 10


@dataclass(frozen=True)
class Workload:
    jobs: int
    repeated: tuple = ()  # The designs that get every repeat.
    once: tuple = ()
    reported: int | None = None  # Only the last so many; the others have passed already.
    gap_s: float = 0
    commits: int = 1
    statuses: tuple = ("success",)
    batch: int = 0  # Reports in each request to the batch route.
    delay_ms: int = 0  # Added to every Firestore and Pub/Sub call.
    webhooks: bool = False
    compared_with: str | None = None  # The workload whose rivals stand in for its own.

    def runs(self, design, repeats):
        return repeats if design in self.repeated else int(design in self.once)


_QUICK = ("ours", "recount", "grouped recount", "empty")
_PACED = ("ours", "recount", "ordered", "empty")
_TRICKLE = Workload(200, once=_PACED, reported=16, gap_s=0.25)
_ALONE = Workload(200, once=_PACED, reported=4, gap_s=1.5)
_DELAYED = Workload(200, ("ours", "recount"), delay_ms=DELAY_MS)

WORKLOADS = {
    "burst 200": Workload(200, (*_QUICK, "ordered"), once=("transaction",)),
    "burst 2,000": Workload(2000, _QUICK, once=("ordered",)),
    "batches 2,000": Workload(2000, ("ours",), batch=250, compared_with="burst 2,000"),
    f"burst 200, +{DELAY_MS} ms": _DELAYED,
    f"burst 2,000, +{DELAY_MS} ms": replace(_DELAYED, jobs=2000),
    "webhooks 1,500": Workload(500, ("ours", "empty"), webhooks=True),
    "50 commits": Workload(
        20,
        _QUICK,
        once=("ordered",),
        commits=50,
        statuses=("queued", "running", "success"),
    ),
    "trickle 200": _TRICKLE,
    "trickle 2,000": replace(_TRICKLE, jobs=2000),
    "alone 200": _ALONE,
    "alone 2,000": replace(_ALONE, jobs=2000, once=(*_PACED, "transaction")),
}

CHOICES = [
    "*Ordered* runs once at 2,000 jobs and at 50 commits.",
    f"*Transaction* runs once on the burst of 200, stopped after {TRANSACTION_CAP_S} s, and once"
    " alone at 2,000 jobs, where nothing collides.",
    f"Paced workloads run once. A trickle is the plan's last {_TRICKLE.reported} reports,"
    f" {_TRICKLE.gap_s} s apart; alone is its last {_ALONE.reported}, {_ALONE.gap_s} s apart."
    " They leave out *grouped recount*, as there is nothing to group.",
    "Only ours takes batches and GitHub's webhooks, and only ours and *recount* run with"
    f" {DELAY_MS} ms added to every Firestore and Pub/Sub call.",
]
