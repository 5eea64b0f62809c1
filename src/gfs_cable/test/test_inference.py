"""Fuzzy inference and `.fis` files, checked against scikit-fuzzy and fuzzylite."""

import dataclasses
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
import skfuzzy
from hypothesis import example, given
from hypothesis import strategies as st
from skfuzzy import control

from ethobot_core.errors import InputError
from gfs_cable.fuzzy.fis import read_fis, write_fis
from gfs_cable.fuzzy.genome import GENE_BOUNDS, decode_genome
from gfs_cable.fuzzy.inference import evaluate
from gfs_cable.fuzzy.rule_base import NO_RULE, FuzzySet, RuleBase, Variable
from gfs_cable.fuzzy.scikit import to_control_system
from gfs_cable.model import SHIPPED_MODEL, load_rule_base

SPANS = (0.2, 1.0, 0.5, 0.5, 10.0)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:skfuzzy")


def make_random_case(seed, count, defuzzifier="mom"):
    rng = np.random.default_rng(seed)
    rule_base = decode_genome(GENE_BOUNDS.sample_genomes(1, rng)[0], defuzzifier, SPANS)
    return rule_base, rng.uniform(-1.1, 1.1, (count, 4)) * SPANS[:4]


def infer_with_skfuzzy(rule_base, inputs):
    """Return the output on a fine grid, and the number of sets that tie for the maximum."""
    grades = [
        [skfuzzy.trapmf(np.clip([value], low, high), corners)[0] for _, corners in sets]
        for (_, low, high, sets), value in zip(rule_base.inputs, inputs, strict=True)
    ]
    strengths = np.zeros(len(rule_base.output.sets))
    for *antecedent, consequent in rule_base.iter_rules():
        strength = min(grade[index] for grade, index in zip(grades, antecedent, strict=True))
        strengths[consequent] = max(strengths[consequent], strength)
    if not strengths.any():
        return 0.0, 0
    universe = np.linspace(-10, 10, 40_001 if rule_base.defuzzifier == "mom" else 2001)
    shapes = [skfuzzy.trapmf(universe, corners) for _, corners in rule_base.output.sets]
    aggregate = np.minimum(shapes, strengths[:, None]).max(axis=0)
    tie_count = np.sum(strengths == strengths.max())
    return skfuzzy.defuzz(universe, aggregate, rule_base.defuzzifier), tie_count


@pytest.mark.parametrize("deleted_fraction", [0, 0.5])
@pytest.mark.parametrize("defuzzifier", ["mom", "centroid"])
def test_output_matches_skfuzzy_with_ties_gaps_and_deleted_rules(defuzzifier, deleted_fraction):
    tie_counts = []
    for seed in range(12):
        rule_base, inputs = make_random_case(seed, 12, defuzzifier)
        is_deleted = np.random.default_rng(seed).random(81) < deleted_fraction
        consequents = tuple(np.where(is_deleted, NO_RULE, rule_base.consequents).tolist())
        rule_base = dataclasses.replace(rule_base, consequents=consequents)
        expected, counts = zip(*(infer_with_skfuzzy(rule_base, row) for row in inputs), strict=True)
        assert evaluate(rule_base, inputs) == pytest.approx(expected, abs=0.02)
        tie_counts += counts
    assert tie_counts.count(0) > 10
    assert sum(count > 1 for count in tie_counts) > 10


def make_tied_rule_base(*sets, foot=1.0):
    """Return a system in which two rules fire equally at input 0; `foot` sets their strength."""
    flat = FuzzySet("all", (-1, -1, 1, 1)), FuzzySet("a", (2, 2, 2, 2)), FuzzySet("b", (3, 3, 3, 3))
    halves = FuzzySet("low", (-1, -1, -1, foot)), flat[1], FuzzySet("high", (-foot, 1, 1, 1))
    inputs = (*[Variable("any", -1, 1, flat)] * 3, Variable("x", -1, 1, halves))
    output = Variable(
        "voltage", -10, 10, tuple(FuzzySet(str(corners), corners) for corners in sets)
    )
    return RuleBase(inputs, output, (0, 0, 1) * 27)


@pytest.mark.parametrize(
    ("sets", "expected"),
    [
        ([(-8, -6, -6, -4), (0, 4, 4, 8)], (2 * -6 + 4 * 4) / 6),
        ([(0, 2, 2, 4), (0, 4, 4, 8)], 3.5),
        ([(-8, 0, 0, 8), (0, 1, 1, 2)], 0),
        ([(-3, -3, -3, -3), (5, 5, 5, 5)], 1),
    ],
)
def test_tied_plateaus_are_weighted_by_length_of_union(sets, expected):
    assert evaluate(make_tied_rule_base(*sets), [0, 0, 0, 0]) == pytest.approx(expected, abs=1e-12)


def test_output_is_zero_where_no_rule_fires():
    rule_base = make_tied_rule_base((1, 2, 2, 3), (4, 5, 5, 6), foot=-0.3)
    assert evaluate(rule_base, [[0, 0, 0, x] for x in (-0.3, 0, 0.3)]).tolist() == [0, 0, 0]


@given(st.integers(0, 10**6), st.sampled_from(["mom", "centroid"]))
def test_degenerate_genome_gives_voltage_in_range(seed, defuzzifier):
    rng = np.random.default_rng(seed)
    rule_base = decode_genome(
        np.round(2 * GENE_BOUNDS.sample_genomes(1, rng)[0]) / 2, defuzzifier, SPANS
    )
    voltages = evaluate(
        rule_base, rng.choice([-np.inf, -1, -0.5, 0, 0.25, 1], (200, 4)) * SPANS[:4]
    )
    assert np.all(np.abs(voltages) <= 10 + 1e-9)


def test_genome_has_116_genes_and_81_rules():
    assert len(GENE_BOUNDS.low) == 116
    assert len(load_rule_base().format_rules()) == 81


def test_model_is_independent_of_json_key_order(tmp_path):
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads(SHIPPED_MODEL.read_text()), sort_keys=True))
    assert load_rule_base(path) == load_rule_base()


def test_merged_rules_omit_irrelevant_inputs():
    rule_base = dataclasses.replace(load_rule_base(), consequents=(0,) * 54 + (2,) * 26 + (4,))
    sentences = rule_base.format_rules(merged=True)
    assert sentences[0] == "If distance error is negative, then voltage is release fast."
    assert len(sentences) == 2 + 2 + 2 + 2 + 1
    assert sentences[-1].count(" is positive") == 4


def test_control_system_matches_evaluate():
    rule_base, inputs = load_rule_base(), make_random_case(0, 8)[1] / 4
    names = [variable.name for variable in rule_base.inputs]
    simulation = control.ControlSystemSimulation(to_control_system(rule_base, 4001))
    for row, expected in zip(inputs, evaluate(rule_base, inputs), strict=True):
        simulation.inputs(dict(zip(names, row, strict=True)))
        simulation.compute()
        assert simulation.output["voltage"] == pytest.approx(expected, abs=0.05)


@pytest.fixture(scope="module")
def fis_path(tmp_path_factory):
    return tmp_path_factory.mktemp("fis") / "model.fis"


@given(st.integers(0, 10**6))
def test_fis_round_trip_preserves_output(fis_path, seed):
    rule_base, inputs = make_random_case(seed, 100)
    write_fis(rule_base, fis_path)
    assert np.array_equal(evaluate(read_fis(fis_path), inputs), evaluate(rule_base, inputs))


@pytest.mark.skipif(not shutil.which("fuzzylite"), reason="fuzzylite is not installed")
@pytest.mark.parametrize("defuzzifier", ["mom", "centroid"])
def test_fuzzylite_matches_evaluate_without_ties(defuzzifier, tmp_path):
    rule_base = dataclasses.replace(load_rule_base(), defuzzifier=defuzzifier)
    inputs = make_random_case(0, 100)[1]
    write_fis(rule_base, tmp_path / "model.fis")
    np.savetxt(tmp_path / "inputs.fld", inputs)
    command = "fuzzylite -i model.fis -o out.fld -of fld -d inputs.fld -dheader false -decimals 9"
    subprocess.run(command.split(), cwd=tmp_path, check=True, timeout=60)
    is_comparable = [
        defuzzifier == "centroid" or infer_with_skfuzzy(rule_base, row)[1] == 1 for row in inputs
    ]
    assert sum(is_comparable) > 50
    # fuzzylite samples the output at 100 points, 0.4 V apart.
    expected = np.loadtxt(tmp_path / "out.fld")[is_comparable, -1]
    assert expected == pytest.approx(evaluate(rule_base, inputs)[is_comparable], abs=0.4)


@pytest.mark.skipif(not shutil.which("fuzzylite"), reason="fuzzylite is not installed")
def test_fis_with_narrowed_ranges_and_escaped_names_matches_fuzzylite(tmp_path):
    rule_base = dataclasses.replace(load_rule_base(), defuzzifier="centroid")
    write_fis(rename_sets(rule_base, ["α", "β", "it's #3:\n=[x]"]), tmp_path / "model.fis")
    text = (tmp_path / "model.fis").read_text()
    (tmp_path / "model.fis").write_text(re.sub(r"Range=.*", "Range=[-0.01 0.01]", text, count=4))
    inputs = make_random_case(0, 100)[1]
    np.savetxt(tmp_path / "inputs.fld", inputs)
    command = "fuzzylite -i model.fis -o out.fld -of fld -d inputs.fld -dheader false -decimals 9"
    subprocess.run(command.split(), cwd=tmp_path, check=True, timeout=60)
    actual = evaluate(read_fis(tmp_path / "model.fis"), inputs)
    assert actual == pytest.approx(np.loadtxt(tmp_path / "out.fld")[:, -1], abs=0.4)


def rename_sets(rule_base, names):
    first, *others = rule_base.inputs
    sets = tuple(s._replace(name=name) for s, name in zip(first.sets, names, strict=True))
    return dataclasses.replace(
        rule_base, inputs=(first._replace(name=names[0], sets=sets), *others)
    )


@given(st.lists(st.text(max_size=20), min_size=3, max_size=3, unique=True))
@example(["_x000041_", "_x000041'", " a b "])
def test_fis_round_trip_preserves_names(fis_path, names):
    write_fis(rename_sets(load_rule_base(), names), fis_path)
    variable = read_fis(fis_path).inputs[0]
    assert [variable.name, *(name for name, _ in variable.sets)] == [names[0], *names]


def test_comment_character_in_quoted_name_is_kept(fis_path):
    rule_base = read_edited_fis(fis_path, lambda text: text.replace("'zero'", "'set #2'"))
    assert rule_base.inputs[0].sets[1].name == "set #2"


def test_model_that_depends_on_clamping_is_not_exported(fis_path):
    first, *others = (rule_base := load_rule_base()).inputs
    narrowed = dataclasses.replace(rule_base, inputs=(first._replace(high=0.05), *others))
    with pytest.raises(InputError, match="slopes beyond the range"):
        write_fis(narrowed, fis_path)


def test_model_with_reordered_inputs_is_rejected(tmp_path):
    model = json.loads(SHIPPED_MODEL.read_text())
    model["inputs"].reverse()
    (tmp_path / "model.json").write_text(json.dumps(model))
    with pytest.raises(InputError, match="in the order distance_error, angle"):
        load_rule_base(tmp_path / "model.json")


def read_edited_fis(path, edit, encoding="utf-8"):
    write_fis(make_random_case(1, 1)[0], path)
    path.write_bytes(edit(path.read_text()).encode(encoding))
    return read_fis(path)


@pytest.mark.parametrize(
    ("edit", "encoding"),
    [
        (lambda text: text.replace("\n", " \r\n\r\n"), "utf-8-sig"),
        (lambda text: "% tuned on Monday\n" + text.replace(": 1\n", ": 1  % checked\n"), "utf-16"),
        (
            lambda text: text.replace("=", " = ").replace("'", '"').replace("Range", "RANGE"),
            "ascii",
        ),
        (lambda text: text.replace(" (1) : 1", ""), "ascii"),
        (lambda text: re.sub(r"(\.\d+) ", r"\1, ", text), "ascii"),
    ],
)
def test_fis_formatting_and_encoding_do_not_change_rule_base(fis_path, edit, encoding):
    assert read_edited_fis(fis_path, edit, encoding) == read_edited_fis(fis_path, str)


def test_edited_and_deleted_fis_rules_take_effect(fis_path):
    def edit_rules(text):
        text = re.sub(r"1 1 1 1, \d.*\n1 1 1 2, \d", "1 1 1 2, 5", text)
        return text.replace("NumRules=81", "NumRules=80")

    assert read_edited_fis(fis_path, edit_rules).consequents == (
        NO_RULE,
        4,
        *read_edited_fis(fis_path, str).consequents[2:],
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("AndMethod='min'", "AndMethod='prod'", "line 8: AndMethod must be 'min'"),
        ("'mom'", "'bisector'", "neither mom nor centroid"),
        ("'trimf'", "'gaussmf'", "trimf of 3 numbers"),
        (r"\[-0.2 0.2\]", "[-0,2 0,2]", "decimals with a point"),
        (r"\[-0.2 0.2\]", "[0.2 nan]", "range of distance_error"),
        (r"'trimf',\[", "'trimf',[9e9 ", "trimf of 3 numbers"),
        (r"'trimf',\[\S+", "'trimf',[5", "must be finite and in order"),
        ("1 1 1 1,", "1 0 1 1,", "instead of 0"),
        (r"\(1\)", "(0.5)", "weight 1"),
        (r"1 1 1 1, \d.*\n1 1 1 2, \d", "1 1 1 2, 1\n1 1 1 2, 2", "contradicts"),
        (r"(?s)3 3 3 3.*", "", "NumRules=81, but the file defines 80"),
        (r"(?s)\[Output1.*", "", "truncated"),
        ("Name='angle'", "Name='speed_toward'", "in the order"),
        (r"\[Input4\]", "[Input5]", "expected 4 inputs"),
    ],
)
def test_unsupported_fis_content_is_rejected_with_cause(fis_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read_edited_fis(fis_path, lambda text: re.sub(old, new, text, count=1))


@given(st.integers(0, 3500), st.integers(0, 30), st.text("[]=':,()%1-e. \n", max_size=6))
def test_corrupted_fis_is_parsed_or_raises_input_error(fis_path, index, length, text):
    try:
        rule_base = read_edited_fis(
            fis_path, lambda old: old[:index] + text + old[index + length :]
        )
    except InputError as error:
        assert str(error).startswith(str(fis_path))
    else:
        assert np.isfinite(evaluate(rule_base, make_random_case(0, 20)[1])).all()
