"""Starts what a measurement needs, fresh each time, over one set of emulators."""

import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

from presubmit_guard.local.process import HOST, Process, free_port
from presubmit_guard.local.servers import FIRESTORE
from presubmit_guard.local.stack import FUNCTIONS, UPDATE, Stack, backend_environment
from presubmit_guard.local.topics import loopback_session
from presubmit_guard.settings import PREFIX
from presubmit_guard.web import subscription
from tests.bench.rivals import ORDERED_TOPIC
from tests.support import ROOT

RIVALS = Path(__file__).parent / "functions"


class Harness:
    def __init__(self, servers, logs):
        self.servers, self._logs = servers, logs

    @contextmanager
    def stack(self, design, **environment):
        project = f"bench-{uuid.uuid4().hex[:12]}"
        with Stack(
            self.servers,
            self._logs,
            project=project,
            sweep_every_s=None,
            functions=FUNCTIONS if design == "ours" else RIVALS,
            environment={"DESIGN": design, "PYTHONPATH": str(ROOT), f"{PREFIX}SWEEP_LAG_MS": "0"}
            | environment,
        ) as stack:
            if design == "ordered":
                push_to = f"http://{stack.functions[UPDATE].address}{subscription.PATH}"
                stack.topics.subscribe(ORDERED_TOPIC, push_to, enableMessageOrdering=True)
            yield stack
        self._clear(project)

    @contextmanager
    def function(self, source, target):
        """One function, started as Cloud Functions starts it."""
        port = free_port()
        command = [Path(sys.executable).with_name("functions-framework"), "--host", HOST]
        command += ["--port", str(port), "--source", source, "--target", target]
        environment = backend_environment(self.servers, "floor")
        environment |= {"THREADS": "32", f"{PREFIX}MODE": "local"}
        process = Process(command, port, self._logs / f"{target}.log", environment)
        try:
            process.wait_until_listening()
            yield process
        finally:
            process.kill()
        self._clear("floor")

    def _clear(self, project):
        """The emulator has no indexes, so what one run left would slow the next."""
        url = f"http://{self.servers[FIRESTORE].address}/emulator/v1/projects/{project}"
        with loopback_session() as session:
            session.delete(f"{url}/databases/(default)/documents", timeout=120)


def peak_mib(process):
    """Of the server and its worker together. Pages that they share are counted once."""

    def field(pid, file, name):
        lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith(name)) / 1024

    [worker] = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return field(worker, "status", "VmHWM") + field(process.pid, "smaps_rollup", "Private_")
