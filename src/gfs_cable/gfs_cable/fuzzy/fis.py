"""Reads and writes MATLAB's `.fis` text format, which fuzzylite and Octave also read."""

import re
from pathlib import Path
from typing import NamedTuple

from ethobot_core.errors import InputError
from ethobot_core.io.files import read_text
from gfs_cable.fuzzy.rule_base import (
    ANTECEDENTS,
    INPUT_COUNT,
    NO_RULE,
    FuzzySet,
    RuleBase,
    Variable,
)

_MAX_FILE_BYTES, _MAX_LINE_LENGTH = 1_000_000, 1000
_REQUIRED_VALUES = {"Type": "mamdani", "AndMethod": "min", "ImpMethod": "min", "AggMethod": "max"}
_VARIABLE_TITLES = (*(f"Input{number}" for number in range(1, INPUT_COUNT + 1)), "Output1")
_SHOULDER_EXTENT = 1000.0
"""An input of a `.fis` file is not clamped, so the outer sets are extended to this value."""
_QUOTES = "'\"\u2018\u2019\u201c\u201d"
_COMMENT_PATTERN = re.compile(r"""('[^']*'|"[^"]*")|(?:^|\s)[%#].*""")
"""Matches a comment, or in group 1 a quoted name, which may contain the same characters."""
# The format has no escapes, and fuzzylite drops other characters, which could merge two names.
_UNSAFE_PATTERN = re.compile(r"[^\w. ]|^ | $|_(?=x[0-9A-F]{6})", re.ASCII)
_ESCAPE_PATTERN = re.compile(r"_x(0[0-9A-F]{5}|10[0-9A-F]{4})_")
_SET_PATTERN = re.compile(r"(.*):\W*(\w+)[^\w\[]*\[(.*)\]\s*;?")
_RULE_PATTERN = re.compile(r"([^(:]*)(?:\(([^)]*)\))?\s*(?::\s*(\S+))?")


def write_fis(rule_base: RuleBase, path: Path) -> None:
    """Write `rule_base` at full precision, so that reading it back gives identical voltages.

    Raises:
        InputError: The format cannot express how `rule_base` clamps an input.
    """
    rules = list(rule_base.iter_rules())
    lines = ["[System]", f"Name='{_escape_name(path.stem)}'", "Type='mamdani'", "Version=2.0"]
    lines += [f"NumInputs={INPUT_COUNT}", "NumOutputs=1", f"NumRules={len(rules)}"]
    lines += ["AndMethod='min'", "OrMethod='max'", "ImpMethod='min'", "AggMethod='max'"]
    lines += [f"DefuzzMethod='{rule_base.defuzzifier}'"]
    for title, variable in zip(_VARIABLE_TITLES, rule_base.variables, strict=True):
        lines += ["", f"[{title}]", f"Name='{_escape_name(variable.name)}'"]
        lines += [f"Range=[{variable.low!r} {variable.high!r}]", f"NumMFs={len(variable.sets)}"]
        is_clamped = rule_base.clamps_inputs and variable is not rule_base.output
        for number, fuzzy_set in enumerate(variable.sets, 1):
            a, b, c, d = _extend_corners(variable, fuzzy_set) if is_clamped else fuzzy_set.corners
            name = _escape_name(fuzzy_set.name)
            shape, values = ("trimf", (a, b, d)) if b == c else ("trapmf", (a, b, c, d))
            lines.append(f"MF{number}='{name}':'{shape}',[{' '.join(map(repr, values))}]")
    lines += ["", "[Rules]"]
    for *antecedent, consequent in rules:
        lines.append(f"{' '.join(str(i + 1) for i in antecedent)}, {consequent + 1} (1) : 1")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _extend_corners(variable: Variable, fuzzy_set: FuzzySet) -> tuple[float, ...]:
    """Return the corners that give an unclamped input the membership of a clamped one."""
    a, b, c, d = fuzzy_set.corners
    holds_low, holds_high = b <= variable.low <= c, b <= variable.high <= c
    if (a < variable.low and not holds_low) or (d > variable.high and not holds_high):
        raise InputError(
            f"{variable.name} `{fuzzy_set.name}` slopes beyond the range [{variable.low:g}, "
            f"{variable.high:g}], where a .fis file does not clamp its input; widen the range"
        )
    if holds_low:
        a, b = min(a, -2 * _SHOULDER_EXTENT), min(b, -_SHOULDER_EXTENT)
    if holds_high:
        c, d = max(c, _SHOULDER_EXTENT), max(d, 2 * _SHOULDER_EXTENT)
    return a, b, c, d


def _escape_name(name: str) -> str:
    return _UNSAFE_PATTERN.sub(lambda match: f"_x{ord(match[0]):06X}_", name)


def _unescape_name(text: str) -> str:
    return _ESCAPE_PATTERN.sub(lambda match: chr(int(match[1], 16)), text)


class _Line(NamedTuple):
    number: int
    text: str

    @property
    def unquoted(self) -> str:
        return self.text.strip(_QUOTES + " ;")

    def make_error(self, message: str) -> ValueError:
        return ValueError(f"line {self.number}: {message}")

    def parse_numbers(self, text: str) -> list[float]:
        if re.search(r"\d,\d", text) and re.search(r"\d[\s;]+[-+\d]", text) and "." not in text:
            raise self.make_error("write decimals with a point, not a comma")
        try:
            return list(map(float, re.findall(r"[^\s,;\[\]]+", text.replace("−", "-"))))
        except ValueError:
            raise self.make_error(f"expected numbers, got `{text[:60]}`") from None


class _Entries:
    """The KEY=VALUE lines of one section. Keys are case-insensitive."""

    def __init__(self, sections: dict[str, list[_Line]], title: str) -> None:
        self._title = title
        self.values: dict[str, _Line] = {}
        for line in _get_section(sections, title):
            key, separator, value = (part.strip() for part in line.text.partition("="))
            if not separator:
                raise line.make_error("expected KEY=VALUE")
            if key.casefold() in self.values:
                raise line.make_error(f"duplicate key `{key[:60]}`")
            self.values[key.casefold()] = _Line(line.number, value)

    def __getitem__(self, key: str) -> _Line:
        if key.casefold() not in self.values:
            raise ValueError(f"[{self._title}] has no {key}")
        return self.values[key.casefold()]

    def check_count(self, key: str, actual_count: int) -> None:
        line = self[key]
        if line.parse_numbers(line.text) != [actual_count]:
            raise line.make_error(f"{key}={line.text}, but the file defines {actual_count}")


def read_fis(path: Path) -> RuleBase:
    """Read a MATLAB-written or hand-edited file; raise `InputError` for unsupported features."""
    text = read_text(path, _MAX_FILE_BYTES)
    try:
        sections = _split_sections(text)
        system = _Entries(sections, "System")
        for key, required in _REQUIRED_VALUES.items():
            if system[key].unquoted.casefold() != required:
                raise system[key].make_error(f"{key} must be '{required}'")
        *inputs, output = (_parse_variable(_Entries(sections, name)) for name in _VARIABLE_TITLES)
        rule_lines = _get_section(sections, "Rules")
        system.check_count("NumRules", len(rule_lines))
        defuzzifier = system["DefuzzMethod"].unquoted.casefold()
        consequents = _parse_consequents(rule_lines, [*inputs, output])
        return RuleBase(tuple(inputs), output, consequents, defuzzifier, clamps_inputs=False)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _split_sections(text: str) -> dict[str, list[_Line]]:
    known_titles = [title.casefold() for title in ("System", *_VARIABLE_TITLES, "Rules")]
    sections: dict[str, list[_Line]] = {}
    lines: list[_Line] = []
    for number, raw_line in enumerate(text.splitlines(), 1):
        line = _Line(number, _COMMENT_PATTERN.sub(r"\1", raw_line).strip("\ufeff \t\xa0"))
        if line.text.startswith("[") and line.text.endswith("]"):
            title = "".join(line.text[1:-1].split()).casefold()
            if title not in known_titles or title in sections:
                expected = f"{INPUT_COUNT} inputs and 1 output"
                raise line.make_error(f"unexpected {line.text}; expected {expected}")
            lines = sections[title] = []
        elif line.text:
            lines.append(line)
    return sections


def _get_section(sections: dict[str, list[_Line]], title: str) -> list[_Line]:
    if title.casefold() not in sections:
        raise ValueError(f"no [{title}] section; the file is truncated or is not a .fis file")
    return sections[title.casefold()]


def _parse_variable(entries: _Entries) -> Variable:
    line = entries["Range"]
    if len(bounds := line.parse_numbers(line.text)) != 2:
        raise line.make_error("expected Range=[LOW HIGH]")
    set_count = sum(key.startswith("mf") for key in entries.values)
    entries.check_count("NumMFs", set_count)
    sets = tuple(_parse_set(entries[f"MF{number}"]) for number in range(1, set_count + 1))
    return Variable(_unescape_name(entries["Name"].unquoted), bounds[0], bounds[1], sets)


def _parse_set(line: _Line) -> FuzzySet:
    if not (match := _SET_PATTERN.fullmatch(line.text[:_MAX_LINE_LENGTH])):
        raise line.make_error("expected MF1='NAME':'trimf',[A B C]")
    name, shape, values = match[1], match[2].casefold(), line.parse_numbers(match[3])
    if (shape, len(values)) not in (("trimf", 3), ("trapmf", 4)):
        raise line.make_error("a set must be a trimf of 3 numbers or a trapmf of 4")
    return FuzzySet(_unescape_name(name.strip(_QUOTES + " ")), (*values[:2], *values[-2:]))


def _parse_consequents(lines: list[_Line], variables: list[Variable]) -> tuple[int, ...]:
    rules: dict[tuple[int, ...], tuple[int, int]] = {}
    for line in lines:
        *antecedent, consequent = _parse_rule(line, variables)
        previous, line_number = rules.setdefault(tuple(antecedent), (consequent, line.number))
        if previous != consequent:
            raise line.make_error(f"this rule contradicts the one on line {line_number}")
    return tuple(rules.get(antecedent, (NO_RULE,))[0] for antecedent in ANTECEDENTS)


def _parse_rule(line: _Line, variables: list[Variable]) -> list[int]:
    match = _RULE_PATTERN.fullmatch(line.text[:_MAX_LINE_LENGTH])
    set_numbers = line.parse_numbers(match[1].replace(",", " ")) if match else []
    if not match or len(set_numbers) != len(variables):
        raise line.make_error("expected a rule such as `1 2 3 2, 4 (1) : 1`")
    weight, connective = match[2] or "1", match[3] or "1"
    if line.parse_numbers(weight) != [1] or line.parse_numbers(connective) != [1]:
        raise line.make_error("a rule must have weight 1 and the connective AND: `(1) : 1`")
    for number, variable in zip(set_numbers, variables, strict=True):
        if number not in range(1, len(variable.sets) + 1):
            raise line.make_error(
                f"expected a set of {variable.name} from 1 to {len(variable.sets)}, "
                f"got {number:g}; write one rule per set instead of 0 (any) or NOT"
            )
    return [int(number) - 1 for number in set_numbers]
