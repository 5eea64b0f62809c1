"""Training of the fuzzy rule base with a genetic algorithm."""
