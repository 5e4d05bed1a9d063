"""Log lines reach standard output whole and in order, however many threads write them."""

import io
import json
import logging
import threading

from presubmit_guard import log


def test_a_thread_that_finds_another_writing_leaves_its_line_to_that_one(monkeypatch):
    other = threading.Thread(target=log.info, args=["second"])

    class Slow(io.StringIO):
        def flush(self):
            if other.ident is None:
                other.start()
                other.join()

    monkeypatch.setattr("sys.stdout", stream := Slow())
    monkeypatch.setattr(log, "logger", logging.Logger("test"))
    log.to_stdout()
    log.info("first")
    events = [json.loads(line)["event"] for line in stream.getvalue().splitlines()]
    assert events == ["first", "second"]
