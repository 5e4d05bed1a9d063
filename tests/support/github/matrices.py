"""The combinations that a matrix expands to, and the names of their jobs.

https://docs.github.com/actions/reference/workflows-and-actions/workflow-syntax#jobsjob_idstrategymatrix
"""

import itertools

from tests.support.github.values import ExpressionError, are_equal, as_text


def combinations(matrix):
    """The values of each, and those of them that GitHub puts after the job's name."""
    if not isinstance(matrix, dict):
        raise ExpressionError("A matrix must be a map")
    axes = {axis: values for axis, values in matrix.items() if axis not in ("include", "exclude")}
    if not all(values and isinstance(values, list) for values in axes.values()):
        raise ExpressionError("Each variable of a matrix needs a list of values")
    product = [dict(zip(axes, each, strict=True)) for each in itertools.product(*axes.values())]
    original = [
        (dict(values), values)
        for values in product
        if values and not any(_fits(each, values) for each in matrix.get("exclude") or ())
    ]
    added = []
    for entry in matrix.get("include") or ():
        of_axes = {axis: value for axis, value in entry.items() if axis in axes}
        extended = [values for values, named in original if _fits(of_axes, named)]
        for values in extended:
            values.update({axis: value for axis, value in entry.items() if axis not in axes})
        if not extended:
            added.append((entry, entry))
    if not original + added:
        raise ExpressionError("The matrix has no combination")
    return original + added


def suffix(values):
    return f" ({', '.join(filter(None, _texts(values)))})"


def _texts(value):
    if not isinstance(value, dict | list):
        return [as_text(value)]
    items = value.values() if isinstance(value, dict) else value
    return [text for item in items for text in _texts(item)]


def _fits(part, whole):
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(_fits(v, whole.get(k)) for k, v in part.items())
    return part == whole or are_equal(part, whole)
