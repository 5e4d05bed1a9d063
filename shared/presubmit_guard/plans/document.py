"""A YAML or JSON file as plain data, with errors that name the file, the line and the cause."""

import json
import re
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import yaml

from presubmit_guard.errors import BadInput
from presubmit_guard.rules import limits

T = TypeVar("T")


def read_document(data: bytes, name: str, interpret: Callable[[object], T]) -> T:
    """A `BadInput` from `interpret` gains the line of its field."""
    root = None
    if len(data) > limits.BODY_BYTES:
        raise BadInput(name, f"larger than the limit of {limits.BODY_BYTES} bytes")
    try:
        if name.lower().endswith(".json"):
            content = json.loads(data, object_pairs_hook=_without_repeats)
        else:
            loader = _Loader(data)
            root = loader.get_single_node()
            content = root and loader.construct_document(root)
    except json.JSONDecodeError as error:
        raise BadInput(f"{name}, line {error.lineno}", f"not valid JSON: {error.msg}") from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        raise BadInput(
            f"{name}, line {mark.line + 1}" if mark else name, f"{error.problem}"
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadInput(name, f"cannot be read as UTF-8 text: {error}") from None
    try:
        return interpret(content)
    except BadInput as error:
        line = f", line {_line_of(root, error.field)}" if root and error.field != "stages" else ""
        raise BadInput(f"{name}{line}", str(error)) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise yaml.MarkedYAMLError(problem=f"the key `{key}` is given twice in one object")
    return mapping


class _Loader(yaml.SafeLoader):
    """Leaves scalars as they were typed, so that a job can be called `3.10`, `no` or `null`."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if isinstance(node, yaml.ScalarNode) and node.tag.startswith("tag:yaml.org"):
            return node.value
        return super().construct_object(node, deep)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        if not hasattr(node, "checked"):  # Once merged, a mapping may rightly repeat a key.
            node.checked = True  # type: ignore[attr-defined]
            seen = set()
            for key, value in node.value:
                if isinstance(key, yaml.ScalarNode) and key.value in seen:
                    raise _mistake(key, f"the key `{key.value}` is given twice")
                if key.value == "jobs" and value.value == "":
                    raise _mistake(
                        key, "`jobs` is blank: write [] for none, null for not known yet"
                    )
                seen.add(str(key.value))
        super().flatten_mapping(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        for key, value in {key.value: value for key, value in node.value}.items():
            if key not in ("name", "paths", "branches") and value.tag.endswith((":bool", ":null")):
                mapping[key] = self.bool_values.get(str(value.value).lower())
            elif key == "timeout_minutes" and value.tag.endswith(":float"):
                mapping[key] = self.construct_yaml_float(value)
        return mapping


def _mistake(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _line_of(node: yaml.Node, field: str) -> int:
    """The line of a field such as `stages[0].jobs[2].name`."""
    for step in re.findall(r"[^.\[\]]+", field):
        if isinstance(node, yaml.SequenceNode) and step in map(str, range(len(node.value))):
            node = node.value[int(step)]
        elif isinstance(node, yaml.MappingNode):
            node = next((value for key, value in node.value if key.value == step), node)
    return int(node.start_mark.line) + 1
