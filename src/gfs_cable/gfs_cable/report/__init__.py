"""Figures and reports of cable trials, studies and trainings."""
