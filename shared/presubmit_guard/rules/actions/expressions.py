"""Whether a job's `if` is true, where only a little of its context is known.

The answer is certain, or else it is None. Whatever is not understood here is unknown, and so is all
that depends on it. The text is untrusted, so evaluating it takes linear time.

https://docs.github.com/actions/reference/workflows-and-actions/expressions
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from presubmit_guard.rules import limits

Context = Mapping[str, str | bool | None]
"""What is known, by names in lower case such as `github.event_name`. A None makes its properties
null too: with `inputs: None`, `inputs.x` is null."""

_TOKEN = re.compile(r"'(?:[^']|'')*+'|&&|\|\||[!=<>]=|[\w.*+-]+|\S")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?")
_NAME = re.compile(r"[a-z_][\w-]*+(?:\.(?:[a-z_][\w-]*+|\*))*+")
_LITERALS = {"true": True, "false": False, "null": None}


class _Unknown(Struct, frozen=True):
    """A value that cannot be told, though its truth may be: `x && false` is false for any `x`."""

    truth: bool | None = None


_UNKNOWN = _Unknown()


def evaluate(condition: str, context: Context) -> bool | None:
    if len(condition) > limits.CONDITION_LENGTH:
        return None
    if condition.startswith("${{") and condition.endswith("}}"):
        condition = condition[3:-2]
    if "${{" in condition:  # Text outside `${{ }}`, even a newline, makes it a string.
        return None
    try:
        return _truth(_Reader(condition, context).whole())
    except ValueError:
        return None


def values_in(template: str, context: Context) -> list[str | None]:
    """What each `${{ }}` of a text becomes, or None where that is unknown or is not text."""

    def value(expression: str) -> str | None:
        with suppress(ValueError):
            match _Reader(expression, context).whole():
                case None:
                    return ""
                case str(text):
                    return text
        return None

    parts = template.split("${{")[1:] if len(template) <= limits.CONDITION_LENGTH else ()
    return [value(each.partition("}}")[0]) for each in parts]


def lowered(value: object) -> str:
    """Any part of a workflow file as text to search. GitHub's expressions ignore case."""
    return str(value).lower()


class _Reader:
    """Works out the value as it reads. Each method reads one level of precedence."""

    def __init__(self, text: str, context: Context) -> None:
        self._tokens = _TOKEN.findall(text)[::-1]
        self._context = context
        self._depth = 0

    def whole(self) -> object:
        value = self._or()
        if self._tokens:
            raise ValueError("text is left over")
        return value

    def _or(self) -> object:
        self._depth += 1
        if self._depth > limits.CONDITION_DEPTH:
            raise ValueError("it is nested too deeply")
        value = _short_circuit(True, self._series("||", self._and))
        self._depth -= 1
        return value

    def _and(self) -> object:
        return _short_circuit(False, self._series("&&", self._equality))

    def _equality(self) -> object:
        value = self._comparison()
        while operator := self._take("==", "!="):
            is_equal = _equals(value, self._comparison())
            value = _UNKNOWN if is_equal is None else is_equal == (operator == "==")
        return value

    def _comparison(self) -> object:
        value = self._negation()
        while self._take("<", "<=", ">", ">="):
            self._negation()
            value = _UNKNOWN
        return value

    def _negation(self) -> object:
        negations = 0
        while self._take("!"):
            negations += 1
        value = self._operand()
        while self._take("["):  # As in `needs['a-b'].result`.
            self._or()
            self._expect("]")
            value = self._with_properties(_UNKNOWN)
        if not negations:
            return value
        return _UNKNOWN if (truth := _truth(value)) is None else truth ^ (negations % 2 == 1)

    def _operand(self) -> object:
        token = self._tokens.pop() if self._tokens else ""
        if token == "(":
            value = self._or()
            self._expect(")")
            return self._with_properties(value)
        if len(token) > 1 and token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if token in _LITERALS:
            return _LITERALS[token]
        if _NUMBER.fullmatch(token):
            return float(token)
        if not _NAME.fullmatch(name := token.lower()):
            raise ValueError("expected a value")
        if not self._take("("):
            return _look_up(name, self._context)
        arguments = [] if self._tokens[-1:] == [")"] else self._series(",", self._or)
        self._expect(")")
        return self._with_properties(_call(name, arguments))

    def _with_properties(self, value: object) -> object:
        if self._tokens and self._tokens[-1].startswith("."):
            self._tokens.pop()
            return _UNKNOWN
        return value

    def _series(self, separator: str, read: Callable[[], object]) -> list[object]:
        values = [read()]
        while self._take(separator):
            values.append(read())
        return values

    def _take(self, *wanted: str) -> str | None:
        return self._tokens.pop() if self._tokens and self._tokens[-1] in wanted else None

    def _expect(self, wanted: str) -> None:
        if not self._take(wanted):
            raise ValueError(f"expected {wanted}")


def _look_up(name: str, context: Context) -> object:
    if any(value is None and name.startswith(f"{key}.") for key, value in context.items()):
        return [] if "*" in name else None  # A filter gives a list, whatever it is applied to.
    return context.get(name, _UNKNOWN)


def _truth(value: object) -> bool | None:
    if isinstance(value, _Unknown):
        return value.truth
    return isinstance(value, list) or bool(value)


def _short_circuit(truth: bool, operands: Sequence[object]) -> object:
    """`||` gives its first true operand and `&&` its first false one, or else the last."""
    is_certain = True
    for each in operands[:-1]:
        if _truth(each) is truth:
            return each if is_certain else _Unknown(truth)
        is_certain &= _truth(each) is not None
    if is_certain:
        return operands[-1]
    return _Unknown(truth) if _truth(operands[-1]) is truth else _UNKNOWN


def _equals(left: object, right: object) -> bool | None:
    """Text is compared without regard to case. Other values are compared as numbers."""
    if isinstance(left, str) and isinstance(right, str):
        return left.lower() == right.lower() if (left + right).isascii() else None
    numbers = _as_number(left), _as_number(right)
    return None if None in numbers else numbers[0] == numbers[1]


def _as_number(value: object) -> float | None:
    if value is None or value == "":
        return 0
    if isinstance(value, float | int) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
        return float(value)
    return None


def _call(function: str, arguments: Sequence[object]) -> object:
    match function, arguments:
        case "fromjson", [str(text)]:
            try:
                return msgspec.json.decode(text, type=list[str])
            except msgspec.DecodeError:
                return _UNKNOWN
        case "contains", [list(items), wanted]:
            answers = {_equals(each, wanted) for each in items}
            return True if True in answers else _UNKNOWN if None in answers else False
        case _, [str(whole), str(part)] if function in _OF_TEXT and (whole + part).isascii():
            return _OF_TEXT[function](whole.lower(), part.lower())
    return _UNKNOWN


_OF_TEXT: dict[str, Callable[[str, str], bool]] = {
    "contains": str.__contains__,
    "startswith": str.startswith,
    "endswith": str.endswith,
}
