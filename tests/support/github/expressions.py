"""GitHub's expressions: `${{ }}` in a workflow file, and a job's `if`.

A context maps names such as `github` and `needs` to values. One that is missing reads as null.
For an `if`, its `STATUS` is the set of the status functions that are true.
"""

import math
import operator
import re
from functools import lru_cache

from tests.support.github.values import (
    FUNCTIONS,
    ExpressionError,
    are_equal,
    as_number,
    as_text,
    comparable,
    is_true,
    item_of,
    items_of,
)

STATUS = "()"
_STATUS_FUNCTIONS = ("always", "cancelled", "failure", "success")
_NAME = re.compile(r"[A-Za-z_][\w-]*")
_TOKEN = re.compile(
    rf"'(?:[^']|'')*'|{_NAME.pattern}|(?:[+-]|(?<![\w)\]*])\.(?=\d)|\d)[\w.+-]*|[=!<>]=|&&|\|\||\S"
)
_EMBEDDED = re.compile(r"\$\{\{((?:'[^']*'|[^'])*?)\}\}")
_LITERALS = {"true": True, "false": False, "null": None, "NaN": math.nan, "Infinity": math.inf}


def evaluate(source, context):
    return _compiled(source)[0](context)


def fill(value, context):
    """A value from a file, with its expressions evaluated. One that stands alone keeps its type."""
    if isinstance(value, dict):
        return {key: fill(each, context) for key, each in value.items()}
    if isinstance(value, list):
        return [fill(each, context) for each in value]
    if not isinstance(value, str) or "${{" not in value:
        return value
    parts = _EMBEDDED.split(value)
    if len(parts) == 3 and not parts[0] and not parts[2]:
        return evaluate(parts[1], context)
    return _EMBEDDED.sub(lambda match: as_text(evaluate(match[1], context)), value)


def holds(condition, context):
    """Whether an `if` is true. One with no status function also requires `success()`."""
    has_succeeded = "success" in context[STATUS]
    if condition is None:
        return has_succeeded
    source = as_text(condition).strip()
    sources = _EMBEDDED.findall(source) or [source]
    if not has_succeeded and not any(_compiled(each)[1] for each in sources):
        return False
    return is_true(fill(source, context) if "${{" in source else evaluate(source, context))


@lru_cache(maxsize=4096)
def _compiled(source):
    """A function of the context, and whether it calls a status function."""
    parser = _Parser(source)
    return parser.whole(), parser.reads_status


def _ordered(test):
    return lambda left, right: lambda c: test(*comparable(left(c), right(c)))


# From the loosest to the tightest.
_OPERATORS = [
    {"||": lambda left, right: lambda c: v if is_true(v := left(c)) else right(c)},
    {"&&": lambda left, right: lambda c: right(c) if is_true(v := left(c)) else v},
    {
        "==": lambda left, right: lambda c: are_equal(left(c), right(c)),
        "!=": lambda left, right: lambda c: not are_equal(left(c), right(c)),
    },
    {
        "<": _ordered(operator.lt),
        "<=": _ordered(operator.le),
        ">": _ordered(operator.gt),
        ">=": _ordered(operator.ge),
    },
]


class _Parser:
    def __init__(self, source):
        self._source = source
        self._tokens = ["", *reversed(_TOKEN.findall(source))]  # The next is last.
        self.reads_status = False

    def whole(self):
        function = self._binary() if self._tokens[-1] else _constant(None)
        self._require(not self._tokens[-1])
        return function

    def _binary(self, level=0):
        if level == len(_OPERATORS):
            return self._unary()
        left = self._binary(level + 1)
        while combine := _OPERATORS[level].get(self._tokens[-1]):
            self._tokens.pop()
            left = combine(left, self._binary(level + 1))
        return left

    def _unary(self):
        if self._takes("!"):
            operand = self._unary()
            return lambda context: not is_true(operand(context))
        value = self._primary()
        while self._tokens[-1] in (".", "["):
            value = self._access(value)
        return value

    def _access(self, value):
        is_dot = self._tokens.pop() == "."
        if self._takes("*"):
            function = _applied(items_of, value)
        elif is_dot:
            self._require(_NAME.fullmatch(self._tokens[-1]))
            function = _applied(item_of, value, _constant(self._tokens.pop()))
        else:
            function = _applied(item_of, value, self._binary())
        self._require(is_dot or self._takes("]"))
        return function

    def _primary(self):
        self._require(self._tokens[-1])
        token = self._tokens.pop()
        if token == "(":
            inner = self._binary()
            self._require(self._takes(")"))
            return inner
        if token in _LITERALS:
            return _constant(_LITERALS[token])
        if token.startswith("'") and len(token) > 1:
            return _constant(token[1:-1].replace("''", "'"))
        if not _NAME.fullmatch(token):
            self._require(not math.isnan(number := as_number(token)))
            return _constant(int(number) if float(number).is_integer() else number)
        if self._takes("("):
            return self._call(token.lower())
        return lambda context: item_of(context, token)

    def _call(self, name):
        arguments = []
        while not self._takes(")"):
            self._require(not arguments or self._takes(","))
            arguments.append(self._binary())
        if name in _STATUS_FUNCTIONS:
            self.reads_status = True
            return lambda context: name == "always" or name in context[STATUS]
        function, counts = FUNCTIONS.get(name, (None, ()))
        self._require(len(arguments) in counts)
        return _applied(function, *arguments)

    def _takes(self, token):
        return self._tokens[-1] == token and self._tokens.pop()

    def _require(self, is_well_formed):
        if not is_well_formed:
            raise ExpressionError(f"Unexpected {self._tokens[-1] or 'end'} in {self._source}")


def _constant(value):
    return lambda context: value


def _applied(function, *arguments):
    return lambda context: function(*[argument(context) for argument in arguments])
