"""The values of GitHub's expressions: how they convert and compare, and the functions on them.

https://docs.github.com/actions/reference/workflows-and-actions/expressions
"""

import json
import math
import re

_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?Infinity", re.IGNORECASE)
_OTHER_BASES = re.compile(r"0x[0-9a-fA-F]+|0o[0-7]+")


class ExpressionError(Exception):
    pass


class Filtered(list):
    """What `.*` gives. A property of it is that property of each item."""


def is_true(value):
    return isinstance(value, list | dict) or (bool(value) and value == value)


def as_number(value):
    if isinstance(value, str):
        text = value.strip() or "0"
        if _OTHER_BASES.fullmatch(text):
            return int(text, 0)
        return float(text) if _DECIMAL.fullmatch(text) else math.nan
    return math.nan if isinstance(value, list | dict) else float(value or 0)


def as_text(value):
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            text = f"{value + 0:.15g}".replace("e", "E")
            return text.replace("inf", "Infinity").replace("nan", "NaN")
        case list():
            return "Array"
        case dict():
            return "Object"
    return str(value)


def comparable(left, right):
    """Two strings compare without regard to case, and anything else as numbers."""
    if isinstance(left, str) and isinstance(right, str):
        return left.upper(), right.upper()
    return as_number(left), as_number(right)


def are_equal(left, right):
    if isinstance(left, list | dict):
        return left is right
    left, right = comparable(left, right)
    return left == right


def item_of(value, index):
    if isinstance(value, Filtered):
        return Filtered(found for each in value for found in _found_in(each, index))
    return next(iter(_found_in(value, index)), None)


def items_of(value):
    if isinstance(value, Filtered):
        return Filtered(item for each in value for item in items_of(each))
    if isinstance(value, dict):
        return Filtered(value.values())
    return Filtered(value if isinstance(value, list) else ())


def _found_in(value, index):
    if isinstance(value, dict) and _is_primitive(index):
        if (key := as_text(index)) in value:
            return [value[key]]
        return [each for name, each in value.items() if str(name).upper() == key.upper()][:1]
    if isinstance(value, list) and 0 <= (number := as_number(index)) < len(value):
        return [value[int(number)]]
    return []


def _is_primitive(value):
    return not isinstance(value, list | dict)


def _on_texts(test):
    def function(whole, part):
        are_texts = _is_primitive(whole) and _is_primitive(part)
        return are_texts and test(as_text(whole).upper(), as_text(part).upper())

    return function


def _contains(whole, part):
    if isinstance(whole, list):
        return any(are_equal(each, part) for each in whole)
    return _on_texts(str.__contains__)(whole, part)


def _format(template, *values):
    def replacement(match):
        if match[0] in ("{{", "}}"):
            return match[0][0]
        if not match[1] or int(match[1]) >= len(values):
            raise ExpressionError(f"Invalid format string: {template}")
        return as_text(values[int(match[1])])

    return re.sub(r"\{\{|\}\}|\{(\d+)\}|[{}]", replacement, as_text(template))


def _join(items, separator=","):
    if isinstance(items, list):
        return (as_text(separator) if _is_primitive(separator) else ",").join(map(as_text, items))
    return as_text(items) if _is_primitive(items) else ""


def _from_json(text):
    try:
        return json.loads(as_text(text))
    except ValueError as error:
        raise ExpressionError(f"Not JSON: {text!r}") from error


def _case(*arguments):
    for test, value in zip(arguments[:-1:2], arguments[1::2], strict=True):
        if not isinstance(test, bool):
            raise ExpressionError("A predicate of case must be a boolean")
        if test:
            return value
    return arguments[-1]


# Each function, and how many arguments it may have.
FUNCTIONS = {
    "case": (_case, range(3, 256, 2)),
    "contains": (_contains, [2]),
    "endswith": (_on_texts(str.endswith), [2]),
    "format": (_format, range(1, 256)),
    "fromjson": (_from_json, [1]),
    "hashfiles": (lambda *patterns: "", range(1, 256)),
    "join": (_join, [1, 2]),
    "startswith": (_on_texts(str.startswith), [2]),
    "tojson": (lambda value: json.dumps(value, indent=2, ensure_ascii=False), [1]),
}
