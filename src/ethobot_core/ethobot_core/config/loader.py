"""Loading of YAML files and `KEY=VALUE` assignments into dataclasses of settings.

A section is such a dataclass. Besides scalars and lists, its fields can be:

- `Section`, whose keys are addressed as `field.key`
- `Section | None`, an optional section
- `dict[str, Section]`, sections by case-insensitive name
- `tuple[Section, ...]`, sections with a `name` field, written as a list or as a mapping by name
- `dict[str, Any]`, values whose types are inferred from their spelling
- `Unparsed` and `dict[str, Unparsed]`, values that the caller validates
"""

import dataclasses
import difflib
import typing
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ethobot_core.config.base import get_controller_file
from ethobot_core.config.yaml_loader import (
    normalize_key,
    open_yaml,
    parse_assignment,
    prefix_errors,
)
from ethobot_core.errors import InputError
from ethobot_core.io.files import resolve_path
from ethobot_core.io.model_file import MODEL_FILE
from ethobot_core.settings import REQUIRED, FieldConstraints, Unparsed, is_null

Section = TypeVar("Section")
_KeyPath = tuple[str, ...]
"""The components of a key. A dotted string would be ambiguous, since names can contain dots."""
_Values = dict[_KeyPath, Any]


class UnknownKeyError(InputError):
    """A key is not declared by the section that it is given for."""


class DeclaredKey(NamedTuple):
    """The type annotation and the constraints of a config key."""

    annotation: Any
    constraints: FieldConstraints


def get_declared_keys(section_type: type) -> dict[str, DeclaredKey]:
    """Return the keys of `section_type` and of its nested sections, by dotted name."""
    annotations = typing.get_type_hints(section_type, include_extras=True)
    keys: dict[str, DeclaredKey] = {}
    for field in dataclasses.fields(section_type):
        annotation = annotations[field.name]
        if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
            nested_keys = get_declared_keys(annotation)
            keys |= {f"{field.name}.{name}": key for name, key in nested_keys.items()}
        else:
            keys[field.name] = DeclaredKey(annotation, field.metadata["constraints"])
    return keys


def read_section(
    section_type: type[Section], path: Path | None, assignments: Sequence[str] = ()
) -> Section:
    """Construct a `section_type` from a YAML file and the assignments that override it.

    Args:
        section_type: A dataclass of settings.
        path: The YAML file, if any. Paths in it are relative to its directory.
        assignments: `KEY=VALUE` strings. Paths in them are relative to the working directory.

    Raises:
        InputError: A key is unknown, a required key is missing or a value is invalid.
    """
    values = _read_values(section_type, path, assignments)
    with prefix_errors(None if assignments else path):
        return typing.cast(Section, _build_section(section_type, values, ()))


def parse_section(
    section_type: type[Section], content: Mapping[str, Any], path: Path | None = None
) -> Section:
    """Construct a `section_type` as `read_section` does, from parsed YAML that overrides `path`."""
    values = _read_values(section_type, path, ()) | _parse_keys(section_type, content, Path(), ())
    return typing.cast(Section, _build_section(section_type, values, ()))


def read_overrides(
    config_type: type, file: Path | None, assignments: Sequence[str]
) -> dict[str, Any]:
    """Return validated values by dotted key, from a YAML file and `KEY=VALUE` assignments."""
    values = _read_values(config_type, file, assignments)
    return {".".join(key): value for key, value in values.items()}


def parse_overrides(
    config_type: type, content: Mapping[str, Any], base_directory: Path
) -> dict[str, Any]:
    """Return validated values by dotted key, with paths resolved against `base_directory`."""
    values = _parse_keys(config_type, content, base_directory, ())
    return {".".join(key): value for key, value in values.items()}


def apply_overrides(section: Section, overrides: Mapping[str, Any]) -> Section:
    """Return a copy of `section` with the validated values of the dotted keys in `overrides`."""
    fields: dict[str, Any] = {}
    nested_overrides: dict[str, dict[str, Any]] = {}
    for key, value in overrides.items():
        name, _, subkey = key.partition(".")
        if subkey:
            nested_overrides.setdefault(name, {})[subkey] = value
        else:
            fields[name] = value
    for name, values in nested_overrides.items():
        old = getattr(section, name)
        fields[name] = old | values if isinstance(old, dict) else apply_overrides(old, values)
    return dataclasses.replace(section, **fields)  # type: ignore[type-var]


def _read_values(section_type: type, path: Path | None, assignments: Sequence[str]) -> _Values:
    values: _Values = {}
    if path is not None:
        with open_yaml(path) as content:
            values = _parse_keys(section_type, content, path.parent, ())
    for assignment in assignments:
        values |= _parse_keys(section_type, parse_assignment(assignment), Path(), ())
    return values


def _parse_keys(section_type: type, content: Any, directory: Path, parent: _KeyPath) -> _Values:
    """Validate the keys that `content` specifies for the section at `parent`."""
    keys = get_declared_keys(section_type)
    values: _Values = {}
    for dotted_key, value in _flatten_sections(_require_mapping(content, parent), keys):
        name, _, subkey = (dotted_key, "", "") if dotted_key in keys else dotted_key.partition(".")
        key = (*parent, *name.split("."))
        if name in keys and _is_container(keys[name].annotation):
            values |= _parse_container(keys[name], subkey, value, directory, key)
        elif dotted_key not in keys:
            raise UnknownKeyError(_format_unknown_key(dotted_key, keys, parent))
        elif key in values:
            raise InputError(f"`{'.'.join(key)}` is given twice")
        elif keys[name].annotation == Unparsed:
            values[key] = value
        else:
            value = keys[name].constraints.parse_value(".".join(key), keys[name].annotation, value)
            values[key] = _resolve_paths(key, value, directory)
    return values


def _parse_container(
    declared: DeclaredKey, subkey: str, value: Any, directory: Path, key: _KeyPath
) -> _Values:
    """Validate `KEY.SUBKEY: value`, or `KEY: value` if `subkey` is empty, for a container."""
    origin, arguments = typing.get_origin(declared.annotation), typing.get_args(declared.annotation)
    section_type = _get_section_type(declared.annotation)
    content = {subkey: value} if subkey else value
    if section_type is None:
        if arguments[1] == Unparsed:
            entries = _normalize_names(content, key)
        else:
            entries = declared.constraints.parse_value(".".join(key), declared.annotation, content)
        if key == ("robot_controllers",):
            entries = {
                robot: entry and _resolve_paths(("controller",), str(entry), directory)
                for robot, entry in entries.items()
            }
        return {(*key, name): entry for name, entry in entries.items()}
    if origin in (dict, tuple):
        if "." in subkey:
            name, _, field_name = subkey.partition(".")
            content = {name: {field_name: value}}
        entries = _normalize_names(content, key) if origin is dict else _index_by_name(content, key)
        sections = {(*key, name): entry for name, entry in entries.items()}
    elif content != "" and is_null(content):
        return {key: None}
    else:
        sections = {key: content}
    values: _Values = {}
    for section_key, entry in sections.items():
        values[section_key] = section_type  # Marks the section as present even if it is empty.
        values |= _parse_keys(section_type, entry, directory, section_key)
        if origin is tuple:
            values[*section_key, "name"] = section_key[-1]
    return values


def _build_section(section_type: type, values: _Values, key: _KeyPath, default: Any = None) -> Any:
    """Construct the section at `key` from validated `values`, whose keys are relative to it."""
    annotations = typing.get_type_hints(section_type)
    values_by_field = _group_by_first_component(values)
    arguments = vars(default).copy() if isinstance(default, section_type) else {}
    for field in dataclasses.fields(section_type):
        name, annotation = field.name, annotations[field.name]
        if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
            nested = values_by_field.get(name, {})
            arguments[name] = _build_section(annotation, nested, (*key, name), field.default)
        elif name in values_by_field:
            arguments[name] = _build_value(annotation, values_by_field[name], (*key, name))
        elif name not in arguments and field.default is field.default_factory is REQUIRED:
            doc = field.metadata["constraints"].doc
            raise InputError(f"`{'.'.join((*key, name))}` must be given: {doc}")
    with prefix_errors(".".join(key)):
        return section_type(**arguments)


def _build_value(annotation: Any, values: _Values, key: _KeyPath) -> Any:
    origin, section_type = typing.get_origin(annotation), _get_section_type(annotation)
    if origin is dict or (origin is tuple and section_type):
        entries = {
            name: _build_value(section_type, entry_values, (*key, name))
            for name, entry_values in _group_by_first_component(values).items()
        }
        return entries if origin is dict else tuple(entries.values())
    if section_type is None or values[()] is None:
        return values[()]
    return _build_section(section_type, values, key)


def _group_by_first_component(values: _Values) -> dict[str, _Values]:
    groups: dict[str, _Values] = {}
    for key, value in values.items():
        if key:
            groups.setdefault(key[0], {})[key[1:]] = value
    return groups


def _get_section_type(annotation: Any) -> Any:
    """Return the dataclass that `annotation` is or contains, or None."""
    return next(filter(dataclasses.is_dataclass, (annotation, *typing.get_args(annotation))), None)


def _is_container(annotation: Any) -> bool:
    return typing.get_origin(annotation) is dict or _get_section_type(annotation) is not None


def _require_mapping(content: Any, key: _KeyPath) -> Mapping[str, Any]:
    if content and not isinstance(content, Mapping):
        raise InputError(f"{'.'.join(key)}: expected indented lines of `key: value`")
    return content or {}


def _normalize_names(content: Any, key: _KeyPath) -> dict[str, Any]:
    entries = _require_mapping(content, key)
    return {name.strip().casefold(): entry for name, entry in entries.items()}


def _index_by_name(content: Any, key: _KeyPath) -> dict[str, Any]:
    """Return the sections of a mapping by name, or of a list in which each has a `name`."""
    if not isinstance(content, list | tuple):
        return {str(name): entry for name, entry in _require_mapping(content, key).items()}
    sections = {}
    for entry in content:
        fields = _require_mapping(entry, key)
        name = next((str(fields[field]) for field in fields if normalize_key(field) == "name"), "")
        if not name or name in sections:
            raise InputError(f"{'.'.join(key)}: each entry needs a unique `name`; got `{name}`")
        sections[name] = entry
    return sections


def _flatten_sections(
    content: Mapping[str, Any], keys: Collection[str], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """Yield the normalized dotted key and the value of each entry, entering nested sections."""
    for raw_key, value in content.items():
        head, dot, subkey = raw_key.strip().partition(".")
        name = prefix + normalize_key(head)
        is_section = any(key.startswith(f"{name}.") for key in keys)
        if is_section and (dot or isinstance(value, dict)):
            yield from _flatten_sections({subkey: value} if dot else value, keys, f"{name}.")
        elif not (is_section and value == ""):
            yield name + dot + subkey, value


def _resolve_paths(key: _KeyPath, value: Any, directory: Path) -> Any:
    if isinstance(value, Path):
        path = resolve_path(directory, value)
        return path / MODEL_FILE if key == ("model",) and path.is_dir() else path
    if key == ("controller",) and get_controller_file(value):
        return str(resolve_path(directory, Path(value)))
    return value


def _format_unknown_key(name: str, keys: Collection[str], parent: _KeyPath) -> str:
    matches = [key for key in keys if key.endswith(f".{name}")]
    matches = matches or difflib.get_close_matches(name, keys, n=1)
    hint = f" Did you mean `{matches[0]}`?" if matches else ""
    siblings = [key for key in keys if key.startswith(f"{name.partition('.')[0]}.")]
    top_level = dict.fromkeys(f"{key.partition('.')[0]}.*" if "." in key else key for key in keys)
    valid_keys = ", ".join(siblings or top_level)
    return f"unknown key `{'.'.join((*parent, name))}`.{hint}\nValid keys: {valid_keys}"
