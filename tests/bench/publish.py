"""Puts the benchmark's output, from standard input, into docs/performance.md.

A section of the output replaces what is between that section's two marks, if the page has them. So
a run of some parts leaves the others as they are.
"""

import re
import sys

from tests.support import ROOT

PAGE = ROOT / "docs/performance.md"


def published(page, output):
    _, *parts = re.split(r"^## (.+)\n", output, flags=re.MULTILINE)
    marks = (f"<!-- measured: {heading} -->\n" for heading in parts[::2])
    texts = {mark: text for mark, text in zip(marks, parts[1::2], strict=True) if mark in page}
    if not texts:
        raise ValueError(f"the input has no section for which {PAGE.name} has a mark")
    for mark, text in texts.items():
        before, _, rest = page.partition(mark)
        page = f"{before}{mark}\n{text.strip()}\n\n{rest[rest.index('<!-- end -->') :]}"
    return page


if __name__ == "__main__":
    PAGE.write_text(published(PAGE.read_text(), sys.stdin.read()))
