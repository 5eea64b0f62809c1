"""An evolved robot rat in the elevated plus-maze, and the scoring of real animals."""
