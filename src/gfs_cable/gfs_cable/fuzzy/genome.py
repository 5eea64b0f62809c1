"""Decodes the paper's genome of 116 genes into a rule base."""

from collections.abc import Sequence

import numpy as np

from ethobot_core.evolution import GeneBounds
from ethobot_core.types import Floats
from gfs_cable.controllers.observation import Observation
from gfs_cable.fuzzy.rule_base import INPUT_COUNT, RULE_COUNT, FuzzySet, RuleBase, Variable

INPUT_SET_NAMES = ("negative", "zero", "positive")
OUTPUT_SET_NAMES = ("release_fast", "release", "hold", "pull", "pull_fast")

_DEFAULT_SPANS = (0.4, 1.0, 0.4, 0.4, 10.0)
_INPUT_GENES = slice(0, 5 * INPUT_COUNT)
"""For each input: the low set's foot, the middle triangle's vertices and the high set's foot."""
_OUTPUT_GENES = slice(_INPUT_GENES.stop, _INPUT_GENES.stop + 3 * len(OUTPUT_SET_NAMES))
_RULE_GENES = slice(_OUTPUT_GENES.stop, _OUTPUT_GENES.stop + RULE_COUNT)
_IS_RULE = np.arange(_RULE_GENES.stop) >= _RULE_GENES.start

GENE_BOUNDS = GeneBounds(
    np.where(_IS_RULE, 0.0, -1.0), np.where(_IS_RULE, len(OUTPUT_SET_NAMES) - 1.0, 1.0), _IS_RULE
)
"""A vertex gene is a fraction of its variable's span. A rule gene is an output set's index."""


def decode_genome(
    genome: Floats, defuzzifier: str = "mom", spans: tuple[float, ...] = _DEFAULT_SPANS
) -> RuleBase:
    """Return the rule base in which each input, then the output, ranges over ± its span.

    Output sets are named in the order of their peaks, so that a name describes its voltage.
    """
    *input_spans, output_span = spans
    inputs, input_genes = [], genome[_INPUT_GENES].reshape(INPUT_COUNT, -1)
    for name, span, genes in zip(Observation._fields, input_spans, input_genes, strict=True):
        low_foot, *middle, high_foot = (span * genes).tolist()
        triangles = (-span, -span, low_foot), middle, (high_foot, span, span)
        sets = tuple(map(_make_triangle, INPUT_SET_NAMES, triangles))
        inputs.append(Variable(name, -span, span, sets))
    vertices = np.sort(output_span * genome[_OUTPUT_GENES].reshape(-1, 3))
    order = np.argsort(vertices[:, 1], kind="stable")
    sets = tuple(map(_make_triangle, OUTPUT_SET_NAMES, vertices[order].tolist()))
    consequents = np.argsort(order)[genome[_RULE_GENES].astype(np.intp)]
    output = Variable("voltage", -output_span, output_span, sets)
    return RuleBase(tuple(inputs), output, tuple(consequents.tolist()), defuzzifier)


def _make_triangle(name: str, vertices: Sequence[float]) -> FuzzySet:
    left, peak, right = sorted(vertices)
    return FuzzySet(name, (left, peak, peak, right))
