"""Two robotic rats that learn to interact."""
