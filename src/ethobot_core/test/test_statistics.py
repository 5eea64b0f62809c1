"""Intervals, effects and ANOVA, against SciPy, closed forms and simulated error rates."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ethobot_core.analysis.comparison import compare_conditions, summarize_measures
from ethobot_core.analysis.statistics import (
    adjust_p_values,
    compute_independent_effect,
    compute_paired_effect,
    compute_wilson_interval,
    estimate_mean,
    run_between_subjects_anova,
    run_repeated_measures_anova,
)
from ethobot_core.experiment import Measure

RNGS = st.integers(0, 1000).map(np.random.default_rng)


@given(RNGS)
def test_paired_effect_matches_scipy(rng):
    first, second = rng.normal(size=(2, 9)) + rng.normal(size=9)
    effect = compute_paired_effect(np.append(first, np.nan), np.append(second, 1.0))
    expected = stats.ttest_rel(second, first)
    interval = effect.difference - effect.ci95, effect.difference + effect.ci95
    assert interval == pytest.approx(tuple(expected.confidence_interval()))
    assert (effect.n, effect.size * 3, effect.p) == pytest.approx((9, *expected))


def test_hedges_g_and_eta_squared_match_worked_example():
    first, second = np.array([1.0, 2, 3]), np.array([3.0, 4, 5, np.nan])
    effect = compute_independent_effect(first, second)
    assert (effect.difference, effect.size) == pytest.approx((2, 2 * 0.8))
    assert effect.ci95 == pytest.approx(stats.t.ppf(0.975, 4) * np.sqrt(2 / 3))
    assert run_between_subjects_anova(
        [first, second, np.array([np.nan])]
    ).partial_eta_squared == pytest.approx(0.6)


@given(RNGS)
def test_two_by_two_anova_terms_match_contrast_t_tests(rng):
    values = rng.normal(size=(7, 2, 2))
    a, b, c, d = values.reshape(7, 4).T
    contrasts = a + b - c - d, a - b + c - d, a - b - c + d
    for term, contrast in zip(run_repeated_measures_anova(values), contrasts, strict=True):
        t, p = stats.ttest_1samp(contrast, 0)
        assert (term.f, term.p, term.df_effect, term.df_error) == pytest.approx((t**2, p, 1, 6))


@given(RNGS)
def test_one_factor_anova_matches_sums_of_squares(rng):
    values = rng.normal(size=(8, 4)) * [1, 1, 2, 5]
    ss_effect = 8 * np.sum((values.mean(0) - values.mean()) ** 2)
    ss_seeds = 4 * np.sum((values.mean(1) - values.mean()) ** 2)
    ss_error = np.sum((values - values.mean()) ** 2) - ss_effect - ss_seeds
    centring = np.eye(4) - 1 / 4
    eigenvalues = np.linalg.eigvalsh(centring @ np.cov(values.T) @ centring)
    epsilon = eigenvalues.sum() ** 2 / (3 * np.sum(eigenvalues**2))
    (term,) = run_repeated_measures_anova(values)
    assert term.f == pytest.approx((ss_effect / 3) / (ss_error / 21))
    assert term.p == pytest.approx(stats.f.sf(term.f, 3 * epsilon, 21 * epsilon))
    assert term.partial_eta_squared == pytest.approx(ss_effect / (ss_effect + ss_error))


def test_unequal_variances_do_not_inflate_false_positive_rate():
    samples = np.random.default_rng(0).normal(size=(2000, 20, 4)) * [1, 1, 1, 6]
    assert (
        0.035
        < np.mean([run_repeated_measures_anova(sample)[0].p < 0.05 for sample in samples])
        < 0.07
    )


def test_holm_correction_matches_worked_example():
    np.testing.assert_allclose(
        adjust_p_values([0.01, 0.04, np.nan, 0.03, 0.005]), [0.03, 0.06, np.nan, 0.06, 0.02]
    )


@pytest.mark.parametrize("same_seeds", [True, False])
@pytest.mark.parametrize("values", [[1.0], [0.1] * 3, [None] * 3, [None, 1.0], [np.inf, 1.0]])
def test_insufficient_or_constant_samples_give_nan_p_values(values, same_seeds):
    groups = {name: [{"x": value} for value in values] for name in "abc"}
    summary = compare_conditions(groups, [Measure("x", "X")], same_seeds=same_seeds).summary
    assert np.isnan(summary["anova"]["x"]["condition"]["p"])
    assert np.isnan(summary["effects"]["x"]["b"]["p"])


def test_incomplete_trial_is_excluded_from_mean():
    rows = [{"x": 1.0, "completed": True}, {"x": 3.0}, {"x": 99.0, "completed": False}]
    assert (
        summarize_measures(rows, [Measure("x", "X")])["x"]
        == estimate_mean(np.array([1.0, 3.0]))._asdict()
    )


@pytest.mark.parametrize(("success_count", "count"), [(0, 1), (23, 25), (25, 25), (400, 800)])
def test_wilson_interval_matches_scipy(success_count, count):
    expected = stats.binomtest(success_count, count).proportion_ci(method="wilson")
    assert compute_wilson_interval(success_count, count) == pytest.approx(
        tuple(expected), abs=1e-12
    )
