"""The study that reproduces the paper's experiments, with control conditions."""

from collections.abc import Sequence

import numpy as np

from ethobot_core.analysis.comparison import make_means_table
from ethobot_core.analysis.statistics import (
    SIGNIFICANCE,
    estimate_mean,
    get_column,
    run_one_way_anova,
    run_paired_t_test,
)
from ethobot_core.config import apply_overrides
from ethobot_core.experiment import Condition, Outcomes, PaperStudy
from ethobot_core.experiment.trial import Trial
from ethobot_core.findings import Findings, Item, Section, Table
from ethobot_core.types import Floats, Row
from towing_ctrl.analysis.ant_model import compute_intermittent_speed, read_ants
from towing_ctrl.analysis.metrics import MEASURES, ROTATION, SPEED, compute_sliding_speed
from towing_ctrl.analysis.published_results import (
    LEARNER_TEAMS,
    STEPPING_MASS_PER_ROBOT,
    STEPPING_SPEED,
    find_hardware_result,
    format_team,
)
from towing_ctrl.channels import LOAD
from towing_ctrl.config import TowingConfig
from towing_ctrl.report.study_figures import plot_figure_3, plot_figure_7, plot_figure_8
from towing_ctrl.report.trial_figures import plot_trial
from towing_ctrl.rig import compute_load_drag
from towing_ctrl.simulation.compiled_trial import run_compiled_trial

_LEARNER_ARMS = {
    "paper": ("paper", False),
    "printed": ("printed", False),
    "frozen weights": ("paper", True),
    "balance": ("balance", False),
}
_EQUAL_TEAMS = tuple((STEPPING_SPEED,) * size for size in (2, 3, 4))
_PAPER_TRIAL_COUNT = 10
_TRACE_POINTS = 101

Team = tuple[float, ...]


def make_conditions(config: TowingConfig) -> list[Condition]:
    """List each learner on the paper's three teams, then stepping with equal and unequal robots."""
    read_ants(config.ants)  # Reject an invalid file before the trials run.
    arms = [
        Condition(
            _format_label(arm, team), _make_overrides(controller, team, None, frozen), _trace_speed
        )
        for team in LEARNER_TEAMS
        for arm, (controller, frozen) in _LEARNER_ARMS.items()
    ]
    stepping = [
        Condition(_format_label("stepping", team), _make_stepping_overrides(team))
        for team in (*_EQUAL_TEAMS, *LEARNER_TEAMS)
    ]
    return arms + stepping


def describe_study(config: TowingConfig, outcomes: Outcomes) -> Findings:
    """Compare the outcomes with each claim of the paper."""
    ants, measured = read_ants(config.ants)
    speed, rotation = _pool_teams(outcomes, "paper", SPEED.column), _pool_teams(outcomes, "paper")
    balanced = _pool_teams(outcomes, "balance")
    stepping, tests = _describe_stepping(config, outcomes)
    overlay = "Set ants.file to draw your own ants over the model; the paper's are not included."
    return Findings(
        f"The paper's learner tows at {100 * speed.mean():.2f} cm/s where the slowest robot can do "
        f"4, and turns the load by {np.degrees(rotation.mean()):.0f}° RMS; balance turns it by "
        f"{np.degrees(balanced.mean()):.1f}°.",
        [
            Section(
                "Do learners match their slowest member?", _describe_learners(config, outcomes)
            ),
            Section("What does learning contribute?", _describe_learning_effect(outcomes)),
            Section("Does stepping out of phase slow larger teams?", stepping),
            Section("Stepping with unequal robots", _describe_unequal_stepping(outcomes)),
            Section(
                "The ant model", [*([] if measured else [overlay]), plot_figure_3(ants, measured)]
            ),
        ],
        {"stepping_anova": tests},
    )


def _describe_learners(config: TowingConfig, outcomes: Outcomes) -> list[Item]:
    time = _get_trace_times(config)
    traces = {
        team: {
            arm: np.array([outcome.trace for outcome in outcomes[_format_label(arm, team)]])
            for arm in _LEARNER_ARMS
        }
        for team in LEARNER_TEAMS
    }
    fractions = []
    for team, by_arm in traces.items():
        bands = [estimate_mean(values) for values in by_arm["paper"][:_PAPER_TRIAL_COUNT].T]
        inside = [abs(band.mean - min(team)) <= band.ci95 for band in bands if band.n > 1]
        fractions.append(np.mean(inside) if inside else 0.0)
    conclusion = "reproduces" if min(fractions) > 0.95 else "does not reproduce in full"
    settled = _pool_teams(outcomes, "paper", "settled")
    trial_count = min(_PAPER_TRIAL_COUNT, len(settled) // len(LEARNER_TEAMS))
    percentages = ", ".join(f"{fraction:.0%}" for fraction in fractions)
    claim = (
        "The paper finds that the 95% interval of the mean speed of 10 trials includes 4 cm/s "
        f"throughout. That {conclusion}: in our first {trial_count} trials it does so for "
        f"{percentages} of the time with 2, 3 and 4 robots. Single trials vary, and "
        f"{settled.mean():.0%} of them settle within 10% of it."
    )
    example = run_compiled_trial(
        apply_overrides(config, _make_overrides("paper", LEARNER_TEAMS[-1], None, False))
    )
    speeds, _, commands, _ = plot_trial(example, "figure_7_")
    return [
        claim,
        plot_figure_7(time, traces),
        _make_table(outcomes, list(_LEARNER_ARMS), LEARNER_TEAMS),
        "The figure's other two rows, for the first trial of four learners:",
        speeds,
        commands,
    ]


def _describe_learning_effect(outcomes: Outcomes) -> list[Item]:
    learned, frozen = _pool_teams(outcomes, "paper"), _pool_teams(outcomes, "frozen weights")
    test = run_paired_t_test(learned, frozen)
    change = estimate_mean(learned - frozen)
    if not test.p < SIGNIFICANCE:
        conclusion = "So these trials show no effect of the learning, against the paper's account."
    elif change.mean < 0:
        conclusion = f"Learning removes {-change.mean / frozen.mean():.0%} of the rotation."
    else:
        conclusion = "So learning makes the rotation worse, against the paper's account."
    return [
        "The control keeps its random first weights, on the same seeds. It turns the load by "
        f"{estimate_mean(frozen).format(ROTATION.scale, 1)}° RMS and the learner by "
        f"{estimate_mean(learned).format(ROTATION.scale, 1)}° (paired t-test, {test.format()}). "
        f"{conclusion}"
    ]


def _describe_stepping(
    config: TowingConfig, outcomes: Outcomes
) -> tuple[list[Item], dict[str, object]]:
    speeds = [_get_values(outcomes, "stepping", team, SPEED.column) for team in _EQUAL_TEAMS]
    first_anova, full_anova = (
        run_one_way_anova([team[:_PAPER_TRIAL_COUNT] for team in speeds]),
        run_one_way_anova(speeds),
    )
    means = [team.mean() for team in speeds]
    predicted = _predict_stepping_speeds(config, float(np.mean(means)))
    conclusion = "does not reproduce" if full_anova.p < SIGNIFICANCE else "reproduces"
    claim = (
        "The paper finds no effect of team size at a constant load per robot (ANOVA, p = 0.98). "
        f"As a test that {conclusion}: {full_anova.format()} over all trials, "
        f"and {first_anova.format()} in the first "
        f"{min(_PAPER_TRIAL_COUNT, len(speeds[0]))} a team. The three means lie within "
        f"{np.ptp(means) / np.mean(means):.1%} of each other. By our measure of speed the authors' "
        "own three teams differ (p = 0.002)."
    )
    published = [
        result.speed for team in _EQUAL_TEAMS if (result := find_hardware_result("stepping", team))
    ]
    plot = plot_figure_8(
        list(map(len, _EQUAL_TEAMS)), list(map(estimate_mean, speeds)), published, predicted
    )
    tests: dict[str, object] = {"all": full_anova._asdict(), "first_ten": first_anova._asdict()}
    return [claim, plot, _make_table(outcomes, ["stepping"], _EQUAL_TEAMS)], tests


def _predict_stepping_speeds(config: TowingConfig, mean_speed: float) -> list[float]:
    """Evaluate eq. 3.11 for each equal team, with the unknown gain K fitted to `mean_speed`."""
    free_speed, duty = STEPPING_SPEED * config.plant.motor_gain, config.stepping.duty
    configs = [apply_overrides(config, _make_stepping_overrides(team)) for team in _EQUAL_TEAMS]
    # The model's friction is proportional to the mass, and therefore to the team's size.
    drag = float(np.mean([compute_load_drag(rig) / rig.team_size for rig in configs]))
    gain = drag / (duty * (free_speed - mean_speed))
    sizes = [rig.team_size for rig in configs]
    return [compute_intermittent_speed(free_speed, drag * size, size, gain, duty) for size in sizes]


def _describe_unequal_stepping(outcomes: Outcomes) -> list[Item]:
    unequal, equal = (
        _pool_teams(outcomes, "stepping"),
        _pool_teams(outcomes, "stepping", teams=_EQUAL_TEAMS),
    )
    conclusion = "reproduces" if unequal.mean() > 2 * equal.mean() else "does not reproduce"
    return [
        f"The paper reports that transport fails when the robots' speeds differ. "
        f"That {conclusion}: the load turns by {np.degrees(unequal.mean()):.0f}° RMS, against "
        f"{np.degrees(equal.mean()):.0f}° with equal robots.",
        _make_table(outcomes, ["stepping"], LEARNER_TEAMS),
    ]


def _make_table(outcomes: Outcomes, arms: Sequence[str], teams: Sequence[Team]) -> Table:
    rows: list[Row] = []
    for team in teams:
        groups = {
            _format_label(arm, team): [
                outcome.row for outcome in outcomes[_format_label(arm, team)]
            ]
            for arm in arms
        }
        table = make_means_table(groups, MEASURES)
        rows += table.rows
        if published := find_hardware_result(arms[0], team):
            rows.append(
                {
                    "Condition": "the authors' robots (± sd)",
                    "Trials": 10,
                    **published.format_cells(),
                }
            )
    return Table(table.caption, rows)


def _get_values(outcomes: Outcomes, arm: str, team: Team, name: str) -> Floats:
    return get_column((outcome.row for outcome in outcomes[_format_label(arm, team)]), name)


def _pool_teams(
    outcomes: Outcomes, arm: str, name: str = ROTATION.column, teams: Sequence[Team] = LEARNER_TEAMS
) -> Floats:
    return np.concatenate([_get_values(outcomes, arm, team, name) for team in teams])


def _format_label(arm: str, team: Team) -> str:
    return f"{arm}: {format_team(team)}"


def _make_overrides(
    controller: str, team: Team, mass: float | None, frozen: bool
) -> dict[str, object]:
    return {
        "controller": controller,
        "max_speeds": team,
        "load_mass": mass,
        "learner.frozen": frozen,
    }


def _make_stepping_overrides(team: Team) -> dict[str, object]:
    return _make_overrides("stepping", team, STEPPING_MASS_PER_ROBOT * len(team), False)


def _get_trace_times(config: TowingConfig) -> Floats:
    return np.linspace(0, config.duration, _TRACE_POINTS)


def _trace_speed(trial: Trial[TowingConfig]) -> Floats:
    return compute_sliding_speed(trial.tracks.of(LOAD), _get_trace_times(trial.config))


STUDY = PaperStudy(make_conditions, trial_count=50, describe=describe_study)
