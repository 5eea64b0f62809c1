"""Confidence intervals, effect sizes and significance tests. Non-finite samples are ignored."""

import itertools
import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ethobot_core.types import Floats, Row

CONFIDENCE = 0.95
SIGNIFICANCE = 1 - CONFIDENCE

# An error sum of squares below this fraction of the total is floating-point rounding noise.
_ROUNDING_TOLERANCE = 1e-26


class Estimate(NamedTuple):
    """Sample size, mean, standard deviation and half-width of the 95% confidence interval."""

    n: int
    mean: float
    sd: float
    ci95: float

    def format(self, scale: float = 1.0, digits: int = 2) -> str:
        """Format as `mean ± half-width`, both multiplied by `scale`."""
        if self.n == 0:
            return ""
        if 0 < abs(self.mean * scale) < 1:
            digits += 1
        mean = f"{self.mean * scale:.{digits}f}"
        return mean if math.isnan(self.ci95) else f"{mean} ± {self.ci95 * scale:.{digits}f}"


class Comparison(NamedTuple):
    """A test statistic and its p-value. Both are NaN if the samples are too small or constant."""

    statistic: float
    p: float

    def format(self) -> str:
        """Format the p-value to three decimals."""
        if math.isnan(self.p):
            return "no p-value"
        return "p < 0.001" if self.p < 0.001 else f"p = {self.p:.3f}"


class Effect(NamedTuple):
    """A difference of means, in the measure's unit and as a standardized effect `size`."""

    n: int
    difference: float
    ci95: float
    size: float
    p: float


class AnovaTerm(NamedTuple):
    """A row of an ANOVA table. `factors` holds one factor index, or two for an interaction."""

    factors: tuple[int, ...]
    df_effect: float
    df_error: float
    f: float = math.nan
    p: float = math.nan
    partial_eta_squared: float = math.nan


def get_column(rows: Iterable[Row], name: str) -> Floats:
    """Return column `name` as floats, with NaN for missing cells."""
    return np.array([row.get(name) for row in rows], dtype=np.float64)


def estimate_mean(values: Floats) -> Estimate:
    """Estimate the mean of `values` with Student's t interval."""
    values = _drop_non_finite(values)
    if (count := len(values)) < 2:
        return Estimate(count, float(values[0]) if count else math.nan, math.nan, math.nan)
    sd = float(values.std(ddof=1))
    quantile = float(special.stdtrit(count - 1, (1 + CONFIDENCE) / 2))
    return Estimate(count, float(values.mean()), sd, quantile * sd / math.sqrt(count))


def compute_wilson_interval(success_count: int, count: int) -> tuple[float, float]:
    """Return Wilson's 95% interval of a proportion, which stays valid at 0 and at 1."""
    z = float(special.ndtri((1 + CONFIDENCE) / 2))
    centre = success_count + z**2 / 2
    margin = z * math.sqrt(success_count * (count - success_count) / count + z**2 / 4)
    low, high = (centre - margin) / (count + z**2), (centre + margin) / (count + z**2)
    return max(low, 0.0), min(high, 1.0)


def run_one_way_anova(groups: Sequence[Floats]) -> Comparison:
    """Run a one-way ANOVA. Every group needs at least two values."""
    return _run_test("f_oneway", [_drop_non_finite(group) for group in groups])


def run_paired_t_test(first: Floats, second: Floats) -> Comparison:
    """Run a paired t-test on two conditions that share their seeds."""
    is_paired = np.isfinite(first) & np.isfinite(second)
    return _run_test("ttest_rel", [first[is_paired], second[is_paired]])


def compute_paired_effect(first: Floats, second: Floats) -> Effect:
    """Compute `second - first` on shared seeds, with Cohen's dz and a paired t-test."""
    is_paired = np.isfinite(first) & np.isfinite(second)
    count, difference, sd, half_width = estimate_mean(second[is_paired] - first[is_paired])
    size = difference / sd if sd > 0 else math.nan
    return Effect(count, difference, half_width, size, run_paired_t_test(second, first).p)


def compute_independent_effect(first: Floats, second: Floats) -> Effect:
    """Compute `second - first` for independent samples, with Hedges' g and Welch's t-test."""
    first, second = _drop_non_finite(first), _drop_non_finite(second)
    control, treated = estimate_mean(first), estimate_mean(second)
    count, difference = control.n + treated.n, treated.mean - control.mean
    if min(control.n, treated.n) < 2 or not np.ptp(first) + np.ptp(second):
        return Effect(count, difference, math.nan, math.nan, math.nan)
    result = _call_scipy("ttest_ind", second, first, equal_var=False)
    half_width = float(result.confidence_interval(CONFIDENCE).high) - difference
    sum_of_squares = (control.n - 1) * control.sd**2 + (treated.n - 1) * treated.sd**2
    size = difference / math.sqrt(sum_of_squares / (count - 2)) * (1 - 3 / (4 * count - 9))
    return Effect(count, difference, half_width, size, float(result.pvalue))


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Apply Holm's correction to a family of tests. NaN does not count as a test."""
    values = np.array(p_values, dtype=np.float64)
    order = np.argsort(values)[: np.isfinite(values).sum()]
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return list(values.tolist())


def run_between_subjects_anova(groups: Sequence[Floats]) -> AnovaTerm:
    """Run a one-way ANOVA on independent groups, ignoring empty ones."""
    groups = [group for group in map(_drop_non_finite, groups) if len(group)]
    term = AnovaTerm((0,), len(groups) - 1, sum(map(len, groups)) - len(groups))
    if term.df_effect < 1 or term.df_error < 1:
        return term
    result = _call_scipy("f_oneway", *groups)
    return _add_test_result(term, float(result.statistic), float(result.pvalue))


def run_repeated_measures_anova(values: Floats) -> list[AnovaTerm]:
    """Test each main effect and each two-way interaction.

    `values` has one axis for the seeds, then one per factor. Seeds with a missing value are
    excluded. The Greenhouse-Geisser correction is applied, since conditions rarely have equal
    variances.
    """
    level_counts = values.shape[1:]
    values = values[np.isfinite(values).reshape(len(values), -1).all(axis=1)]
    factors = [index for index, count in enumerate(level_counts) if count > 1]
    terms = [*itertools.combinations(factors, 1), *itertools.combinations(factors, 2)]
    return [_test_within_term(values, term) for term in terms]


def _test_within_term(values: Floats, factors: tuple[int, ...]) -> AnovaTerm:
    seed_count, rank = len(values), math.prod(values.shape[1 + factor] - 1 for factor in factors)
    untestable = AnovaTerm(factors, rank, rank * max(seed_count - 1, 0))
    if seed_count < 2:
        return untestable
    contrasts = values
    for factor in range(values.ndim - 1):
        mean = contrasts.mean(axis=1 + factor, keepdims=True)
        contrasts = contrasts - mean if factor in factors else mean
    contrasts = contrasts.reshape(seed_count, -1)
    residuals = contrasts - contrasts.mean(axis=0)
    ss_error = float(np.sum(residuals**2))
    if ss_error <= _ROUNDING_TOLERANCE * np.sum(values**2):
        return untestable
    f = seed_count * (seed_count - 1) * float(np.sum(contrasts.mean(axis=0) ** 2)) / ss_error
    df_effect = ss_error**2 / float(np.sum(np.linalg.svd(residuals, compute_uv=False) ** 4))
    term = AnovaTerm(factors, df_effect, df_effect * (seed_count - 1))
    return _add_test_result(term, f, float(special.fdtrc(df_effect, term.df_error, f)))


def _add_test_result(term: AnovaTerm, f: float, p: float) -> AnovaTerm:
    eta_squared = 1 - term.df_error / (f * term.df_effect + term.df_error)
    return term._replace(f=f, p=p, partial_eta_squared=eta_squared)


def _drop_non_finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def _run_test(name: str, groups: Sequence[Floats]) -> Comparison:
    if len(groups) < 2 or min(map(len, groups)) < 2:
        return Comparison(math.nan, math.nan)
    result = _call_scipy(name, *groups)
    return Comparison(float(result.statistic), float(result.pvalue))


def _call_scipy(name: str, *groups: Floats, **options: Any) -> Any:
    from scipy import stats  # Slow to import, and a single trial needs no test.

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return getattr(stats, name)(*groups, **options)
