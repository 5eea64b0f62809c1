"""The interface that an experiment implements, and the trials that it produces."""

from ethobot_core.experiment.spec import (
    AnalysisRequest,
    Condition,
    Experiment,
    LabFiles,
    Measure,
    Outcome,
    Outcomes,
    PaperStudy,
    ScoredTrial,
    Training,
    TrainingRequest,
    TrainingResult,
)

__all__ = [
    "AnalysisRequest",
    "Condition",
    "Experiment",
    "LabFiles",
    "Measure",
    "Outcome",
    "Outcomes",
    "PaperStudy",
    "ScoredTrial",
    "Training",
    "TrainingRequest",
    "TrainingResult",
]
