"""Parsing and writing of user-editable YAML: configs, rigs, arenas and calibrations."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ethobot_core.errors import InputError
from ethobot_core.io.files import read_text, write_text_atomically
from ethobot_core.io.serialization import to_builtins
from ethobot_core.settings import DECIMAL_COMMA_HINT, FieldConstraints, Quoted, has_decimal_commas

FORMAT = 1
"""The newest supported format version, and the version of a file without a `format` key."""
MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 50_000
"""Counted with all aliases expanded."""

_INDENT_AND_KEY = re.compile(r"(?m)^[ \xa0]*(?:[\w./-]+:[ \xa0]+)?")


@contextlib.contextmanager
def prefix_errors(location: Path | str | None) -> Iterator[None]:
    """Prepend `location`, if there is one, to the message of an `InputError` in the block."""
    try:
        yield
    except InputError as error:
        if not location:
            raise
        raise type(error)(f"{location}: {error}") from None


def open_yaml(path: Path) -> contextlib.AbstractContextManager[dict[str, Any]]:
    """Parse the file at `path` and apply `open_document` to its content."""
    return open_document(parse_yaml(read_text(path, MAX_YAML_BYTES), str(path)), path)


@contextlib.contextmanager
def open_document(content: Any, path: Path) -> Iterator[dict[str, Any]]:
    """Check the `format` key and yield the other entries. Errors in the block name `path`."""
    with prefix_errors(path):
        if not isinstance(content, dict | None):
            raise InputError("expected lines of `key: value`, with a space after the colon")
        entries = dict(content or {})
        for key in [key for key in entries if normalize_key(key) == "format"]:
            if (version := FieldConstraints("").parse_value(key, int, entries.pop(key))) > FORMAT:
                raise InputError(
                    f"format {version} is newer than this release, which reads {FORMAT}"
                )
        yield entries


def write_yaml(content: Any, path: Path) -> None:
    """Write a dataclass or mapping with the format version, replacing `path` atomically."""
    document = {"format": FORMAT, **to_builtins(content)}
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)
    write_text_atomically(path, text)


def normalize_key(key: str) -> str:
    """Convert `key` to snake case: `Top Speed` and `top-speed` become `top_speed`."""
    return re.sub(r"[\s-]+", "_", key.strip().casefold())


def parse_assignment(assignment: str) -> dict[str, Any]:
    """Parse `KEY=VALUE` into `{KEY: VALUE}`, where VALUE is YAML."""
    key, separator, text = assignment.partition("=")
    if not separator:
        raise InputError(f"`{assignment}` has no value; expected KEY=VALUE")
    return {key: parse_yaml(text, key)}


def parse_yaml(text: str, source: str) -> Any:
    """Parse YAML, leaving scalars as strings so that a key's type determines what `no` means."""
    try:
        return yaml.load(_normalize_whitespace(text), _StringLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {_format_yaml_error(error)}") from None
    except RecursionError:
        raise InputError(f"{source}: not valid YAML: it is nested too deeply") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None


def _normalize_whitespace(text: str) -> str:
    """Replace tabs and the no-break spaces of pasted text, which YAML does not indent with."""
    text = _INDENT_AND_KEY.sub(lambda match: match[0].replace("\xa0", " "), text)
    # With mixed indentation the width of a tab is unknown, so the parser must reject it.
    is_mixed = re.search(r"(?m)^ +[^\s#]", text) and re.search(r"(?m)^ *\t[ \t]*[^\s#]", text)
    return text if is_mixed else text.replace("\t", " ")


def _format_yaml_error(error: yaml.MarkedYAMLError) -> str:
    problem = str(error.problem)
    if isinstance(error, _UnsupportedYamlError):
        return problem
    if r"'\t'" in problem:
        return "the file is indented with both tabs and spaces; use spaces only"
    if problem.startswith("mapping values"):
        problem = (
            "unexpected `key:`; check the indentation, and that the line above is "
            "`key: value` or starts with #"
        )
    elif error.context and error.context_mark:
        problem = f"{error.context} from line {error.context_mark.line + 1}, {problem}"
    return f"not valid YAML: {problem}"


class _UnsupportedYamlError(yaml.MarkedYAMLError):
    """The YAML is valid, but ambiguous or too large."""

    def __init__(self, problem: str, node: yaml.Node) -> None:
        super().__init__(problem=problem, problem_mark=node.start_mark)


class _StringLoader(yaml.BaseLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._text = text
        self._value_count = 0
        self._expanded_sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        initial_count = self._value_count
        node: Any = super().compose_node(parent, index)
        self._value_count += self._expanded_sizes.get(node, 1)
        self._expanded_sizes[node] = self._value_count - initial_count
        if self._value_count > MAX_YAML_VALUES:
            problem = f"over the limit of {MAX_YAML_VALUES:,} values"
            raise _UnsupportedYamlError(problem, parent or node)
        return node  # type: ignore[no-any-return]

    def construct_scalar(self, node: Any) -> str:
        return Quoted(node.value) if node.style else str(node.value)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        if node.flow_style and all(isinstance(item, yaml.ScalarNode) for item in node.value):
            text = self._text[node.start_mark.index : node.end_mark.index]
            if has_decimal_commas(text):
                problem = f"`{text[:80]}` is ambiguous; {DECIMAL_COMMA_HINT}"
                raise _UnsupportedYamlError(problem, node)
        return super().construct_sequence(node, deep)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _UnsupportedYamlError("expected a name as the key", key)
            if node.flow_style and key.value.isdecimal() and value.value == "":
                problem = f"unexpected `,{key.value}`; write decimals with a point"
                raise _UnsupportedYamlError(problem, key)
            if (name := normalize_key(key.value)) in names:
                raise _UnsupportedYamlError(f"`{key.value}` is given twice", key)
            names.add(name)
        content: dict[Any, Any] = super().construct_mapping(node, deep)
        base = content.pop("<<", {})
        if not isinstance(base, dict):
            raise _UnsupportedYamlError("`<<` takes one mapping alias, as in `<<: *robot`", node)
        return {key: base[key] for key in base if normalize_key(key) not in names} | content
