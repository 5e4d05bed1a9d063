"""Path and branch patterns in GitHub's grammar, matched in linear time by RE2.

A pattern matches a whole name. `*` stops at `/`, `**` does not, and `**/` also matches nothing.
`?` and `+` repeat the character before them. `[]` is a set of characters, and `\\` escapes. A
leading `!` excludes, and the last pattern that matches decides.
https://docs.github.com/actions/reference/workflows-and-actions/workflow-syntax#filter-pattern-cheat-sheet
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

import re2
from msgspec import Struct

from presubmit_guard.errors import BadInput

_TOKEN = re.compile(r"\\.|\*{2,}/?|\[[^][/]+\]|.", re.DOTALL)
_BRACES = re.compile(r"(?<!\\)\{([^{}]*)\}")
# Names are searched as the lines of one text, so a line break inside one is swapped for this.
_NOT_A_BREAK = {ord("\n"): "\0"}


class Pattern(Struct, frozen=True):
    excludes: bool
    readings: tuple[str, ...]  # Regular expressions: GitHub's, then any that a writer may mean.


Filter = tuple[Pattern, ...]


def branch_filter(field: str, patterns: Sequence[str]) -> Filter:
    _check(field, patterns)
    return tuple(Pattern(p.startswith("!"), (_regex(p.removeprefix("!")),)) for p in patterns)


def path_filter(field: str, patterns: Sequence[str]) -> Filter:
    """For a plan's own `paths`, where a pattern that quietly matches nothing would drop a job.

    So a folder also matches what lies beneath it. `?`, `+` and `[id]` are also read as a shell
    or a file's name would have them, and the job is required under any reading.
    """
    _check(field, patterns)
    return tuple(
        Pattern(each.startswith("!"), _path_readings(each.removeprefix("!").strip("/") or "**"))
        for each in patterns
    )


@lru_cache(maxsize=4096)
def _path_readings(body: str) -> tuple[str, ...]:
    readings = (_regex(body, *how) for how in product((True, False), repeat=2))
    return tuple(f"{each}(?:/.*)?" for each in dict.fromkeys(readings))


def _check(field: str, patterns: Sequence[str]) -> None:
    if patterns and patterns[0].startswith("!"):
        raise BadInput(field, 'a list cannot begin with an exclusion: put "**" before it')
    for each in patterns:
        sign, body = "!" * each.startswith("!"), each.removeprefix("!")
        if braces := _BRACES.search(body):
            before, after = sign + body[: braces.start()], body[braces.end() :]
            rewrite = ", ".join(f'"{before}{part}{after}"' for part in braces[1].split(",")[:5])
            raise BadInput(field, f"patterns have no braces: write {rewrite}, or \\{{ for a brace")
        if body == "." or body.startswith("./"):
            raise BadInput(field, f'patterns start at the root: write "{sign}{body[2:] or "**"}"')
        if re.search(r"(?<!\\)\[[!^]", body):
            raise BadInput(field, f'"{each}" negates a set: exclude with a further "!" pattern')


def _regex(pattern: str, repeats: bool = True, sets: bool = True) -> str:
    parts: list[str] = []
    can_repeat = False
    for token in _TOKEN.findall(pattern.translate(_NOT_A_BREAK)):
        is_repeat = token in ("?", "+") and repeats and can_repeat
        can_repeat = not (is_repeat or token.startswith("*"))
        if is_repeat:
            parts.append(token)
        elif token.startswith("*"):
            parts.append("[^/\n]*" if token == "*" else "(?:.*/)?" if token.endswith("/") else ".*")
        elif token == "?":
            parts.append("[^/\n]")
        elif len(token) > 2 and sets:
            parts.append(_set(token[1:-1]))
        else:
            parts.append(f"(?:{re2.escape(token[1] if len(token) == 2 else token)})")
    return "".join(parts)


def _set(members: str) -> str:
    """A range joins letters or digits, in order. Any other dash is itself."""
    items = re.findall(r"[a-z]-[a-z]|[A-Z]-[A-Z]|[0-9]-[0-9]|.", members, re.DOTALL)
    return f"[{''.join(i if len(i) == 3 and i[0] <= i[2] else re2.escape(i) for i in items)}]"


class Names:
    """Files or branches, to be matched against many filters."""

    def __init__(self, names: Iterable[str]) -> None:
        self._text = "\n".join(name.translate(_NOT_A_BREAK) for name in names).encode()
        self._found: dict[str, frozenset[bytes]] = {}

    def any_match(self, patterns: Filter) -> bool:
        if not (self._text and patterns):
            return False
        if not any(each.excludes for each in patterns):
            readings = (reading for each in patterns for reading in each.readings)
            return bool(_compiled("|".join(readings)).search(self._text))
        matched: set[bytes] = set()
        for each in patterns:
            found = list(map(self._matching, each.readings))
            if each.excludes:
                matched -= frozenset.intersection(*found)
            else:
                matched.update(*found)
        return bool(matched)

    def _matching(self, regex: str) -> frozenset[bytes]:
        if regex not in self._found:
            self._found[regex] = frozenset(_compiled(regex).findall(self._text))
        return self._found[regex]


def _compiled(regex: str) -> Any:
    return re2.compile(f"(?m)^(?:{regex})$".encode())
