"""Prepared requests, sent by many clients."""

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tests.bench.workloads import CLIENTS
from tests.support import REPO

_BATCH_ROUTE = "/api/report-jobs"


class Post(NamedTuple):
    path: str
    data: bytes
    headers: dict | None = None
    reports: int = 1


def job_names(count):
    return [f"Linux framework_tests_{n}" for n in range(count)]


def encoded(sha, **fields):
    return json.dumps({"repo": REPO, "sha": sha} | fields).encode()


def single(sha, name, status):
    return Post("/api/report-job", encoded(sha, job_name=name, status=status))


def batches(sha, names, status, size):
    reports = [{"job_name": name, "status": status} for name in names]
    parts = (reports[at : at + size] for at in range(0, len(reports), size))
    return [Post(_BATCH_ROUTE, encoded(sha, reports=part), None, len(part)) for part in parts]


def serves(client, path):
    """An older version may lack a route. One that exists refuses the method instead."""
    return client.request("PUT", path)[0] != 404


def report_all(client, sha, names, status):
    """To prepare a commit, by the quickest route that there is."""
    if serves(client, _BATCH_ROUTE):
        posts = batches(sha, names, status, 1000)
    else:
        posts = [single(sha, name, status) for name in names]
    result = send_all(client, posts, 120)
    assert not result["failed"] + result["unanswered"], result


def send_all(client, posts, cap_s, gap_s=0):
    started = time.perf_counter()

    def send(index, post):
        if gap_s:
            time.sleep(max(started + index * gap_s - time.perf_counter(), 0))
        if (sent := time.perf_counter()) > started + cap_s:
            return None
        left_s = started + cap_s - sent
        status, *_ = client.request("POST", post.path, post.data, post.headers, left_s)
        now = time.perf_counter()
        return (post.reports, status, now - sent) if status or now < started + cap_s else None

    with ThreadPoolExecutor(CLIENTS) as pool:
        answers = list(filter(None, pool.map(send, range(len(posts)), posts)))
    send_s = time.perf_counter() - started
    answered = sum(reports for reports, _, _ in answers)
    latency = answers and {"latency_ms": statistics.median(each[2] for each in answers) * 1000}
    return dict(latency) | {
        "reports": answered,
        "unanswered": sum(post.reports for post in posts) - answered,
        "failed": sum(reports for reports, status, _ in answers if status not in (200, 202)),
        "send_s": send_s,
    }
