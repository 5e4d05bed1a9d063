"""Path and branch patterns in GitHub's grammar, matched in linear time by RE2.

A pattern matches a whole name. `*` stops at `/`, `**` does not, and `**/` also matches nothing.
`?` and `+` repeat the character before them. `[]` is a set of characters, and `\\` escapes. A
leading `!` excludes, and the last pattern that matches decides.
https://docs.github.com/actions/reference/workflows-and-actions/workflow-syntax#filter-pattern-cheat-sheet

Patterns and names are untrusted input. Matching gives the exact answer or, past a limit on its
work, raises `BadInput`. It never guesses.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any

import re2
from msgspec import Struct

from presubmit_guard.errors import BadInput
from presubmit_guard.rules import limits
from presubmit_guard.rules.text import cut

_TOKEN = re.compile(r"\\.|\*{2,}/?|\[[^][/]+\]|[^\\*?+[]+|.", re.DOTALL)
_NOT_LITERAL = re.compile(r"\*{2,}/?|\*|(?:\\.|\[[^][/]+\])[?+]*|.?[?+]+", re.DOTALL)
_BRACES = re.compile(r"(?<!\\)\{([^{}]*)\}")
_INDEXED_CHARACTERS = 256

_OPTIONS = re2.Options()
_OPTIONS.dot_nl = True
_OPTIONS.log_errors = False
_OPTIONS.max_mem = 1 << 20  # Past this, RE2 changes to a slower method with the same answers.


class Reading(Struct, frozen=True):
    """One meaning of a pattern. Few are ever compiled, so it is kept as text."""

    text: str
    repeats: bool = True  # If not, `?` is any character and `+` is itself.
    sets: bool = True  # If not, `[id]` is itself.
    beneath: bool = False  # Whether `docs` also matches `docs/a.md`.


class Pattern(Struct, frozen=True):
    excludes: bool
    readings: tuple[Reading, ...]  # GitHub's meaning first, then the shell's and the literal one.


Filter = tuple[Pattern, ...]


def escaped(name: str) -> str:
    """The pattern that matches only this name."""
    return re.sub(r"[\\!*?+[{]", r"\\\g<0>", name)


def branch_filter(field: str, patterns: Sequence[str]) -> Filter:
    _check(field, patterns)
    return github_filter(tuple(patterns))


def github_filter(patterns: tuple[str, ...]) -> Filter:
    """As GitHub reads a workflow's filter, in which a brace is only a brace."""
    return tuple(Pattern(p.startswith("!"), (Reading(p.removeprefix("!")),)) for p in patterns)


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


def _path_readings(body: str) -> tuple[Reading, ...]:
    repeats = (True, False) if "?" in body or "+" in body else (True,)
    sets = (True, False) if "[" in body else (True,)
    return tuple([Reading(body, *how, beneath=True) for how in product(repeats, sets)])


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
        if re.search(r"\[\[:|\[[^]/]*(?:[^\x00-\x7f]-|-[^\x00-\x7f])[^]/]*\]", body):
            raise BadInput(field, f'"{each}" has a set that GitHub lacks: use a-z, A-Z and 0-9')
        if (tidy := re.sub(r"/\.?(?=/)|/\.$", "", body)) != body:
            raise BadInput(field, f'no path has `//` or `/./` in it: write "{sign}{tidy}"')


def _regex(reading: Reading) -> str:
    parts: list[str] = []
    can_repeat = False
    for token in _TOKEN.findall(reading.text):
        is_repeat = token in ("?", "+") and reading.repeats and can_repeat
        can_repeat = not (is_repeat or token.startswith("*"))
        if is_repeat:
            parts.append(token)
        elif token.startswith("*"):
            parts.append("[^/]*" if token == "*" else "(?:.*/)?" if token.endswith("/") else ".*")
        elif token == "?":
            parts.append("[^/]")
        elif token.startswith("[") and len(token) > 2:
            parts.append(_set(token[1:-1]) if reading.sets else f"(?:{re2.escape(token)})")
        else:
            parts.append(re2.escape(token.removeprefix("\\") or token))
    return "".join(parts) + "(?:/.*)?" * reading.beneath


def _set(members: str) -> str:
    """A range joins letters or digits, in order. Any other dash is itself."""
    items = re.findall(r"[a-z]-[a-z]|[A-Z]-[A-Z]|[0-9]-[0-9]|.", members, re.DOTALL)
    return f"[{''.join(i if len(i) == 3 and i[0] <= i[2] else re2.escape(i) for i in items)}]"


class Names:
    """Files or branches, to be matched against many filters.

    All calls share `limits.MATCH_STEPS`. Steps are counted, not timed, so that the same input
    always has the same outcome.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._steps = 0.0
        self._first: dict[tuple[Reading, ...], str | None] = {}
        self._all: dict[Pattern, frozenset[str]] = {}
        self._programs: dict[Reading, Any] = {}
        # RE2 sees only the names that hold a pattern's literal text. This finds them quickly.
        self._by_trigram: defaultdict[str, list[str]] = defaultdict(list)
        self._unindexed = [name for name in self._names if len(name) > _INDEXED_CHARACTERS]
        for name in self._names:
            if len(name) <= _INDEXED_CHARACTERS:
                for trigram in set(_trigrams(name)):
                    self._by_trigram[trigram].append(name)

    def any_match(self, patterns: Filter) -> bool:
        """Raises `BadInput` if the answer would take too much work."""
        exclusions: list[Pattern] = []
        for each in reversed(patterns):
            self._spend(1)
            if each.excludes:
                exclusions.append(each)
            elif self._matches_outside(each, exclusions):
                return True
        return False

    def _matches_outside(self, pattern: Pattern, exclusions: list[Pattern]) -> bool:
        if pattern.readings not in self._first:
            self._first[pattern.readings] = next(self._search(pattern), None)
        if (first := self._first[pattern.readings]) is None:
            return False
        if not any(self._is_excluded(first, each) for each in exclusions):
            return True
        left = self._matching(pattern)
        for each in exclusions:
            self._spend(1 + len(left) / 20)
            left = left and left - self._matching(each)
        return bool(left)

    def _is_excluded(self, name: str, exclusion: Pattern) -> bool:
        self._spend(1)
        if exclusion in self._all:
            return name in self._all[exclusion]
        return any(True for _ in self._search(exclusion, [name]))

    def _matching(self, pattern: Pattern) -> frozenset[str]:
        if pattern not in self._all:
            self._all[pattern] = frozenset(self._search(pattern))
        return self._all[pattern]

    def _search(self, pattern: Pattern, names: list[str] | None = None) -> Iterator[str]:
        """Any reading is enough to include a name. To exclude it, all must agree."""
        text = pattern.readings[0].text
        self._spend(10 + len(text) / 2)
        literals = [each for each in _NOT_LITERAL.split(text) if each]
        if names is None:
            holders = [self._by_trigram.get(t, []) for each in literals for t in _trigrams(each)]
            names = min(holders, key=len) + self._unindexed if holders else self._names
        for literal in sorted(literals, key=len, reverse=True):
            # At worst, `in` compares the whole literal at every place.
            self._spend(len(names) / 10 + sum(map(len, names)) * (2 + len(literal)) / 2500)
            names = [name for name in names if literal in name]
        agree = all if pattern.excludes else any
        return (n for n in names if agree(self._matches(each, n) for each in pattern.readings))

    def _matches(self, reading: Reading, name: str) -> bool:
        program = self._programs.get(reading) or self._compile(reading)
        data = name.encode(errors="replace")
        # At worst, RE2 follows every instruction for every byte.
        self._spend(5 + program.programsize * len(data) / 100)
        return program.fullmatch(data) is not None

    def _compile(self, reading: Reading) -> Any:
        self._spend(50 + 2 * len(reading.text))
        try:
            program = re2.compile(_regex(reading).encode(errors="replace"), _OPTIONS)
        except re2.error:
            raise BadInput("patterns", f'"{cut(reading.text, 60)}" is too long to match') from None
        self._spend(program.programsize)
        if len(self._programs) == 64:  # Each may grow to `max_mem`.
            self._programs.clear()
        self._programs[reading] = program
        return program

    def _spend(self, steps: float) -> None:
        self._steps += steps
        if self._steps > limits.MATCH_STEPS:
            raise BadInput(
                "patterns",
                f"matching them against {len(self._names)} names takes more than the limit of "
                f"{limits.MATCH_STEPS} steps: use fewer patterns, or fewer wildcards",
            )


def _trigrams(text: str) -> list[str]:
    return [text[at : at + 3] for at in range(len(text) - 2)]
