"""Training of the `paper` and `imitation` policies on recordings of animals."""
