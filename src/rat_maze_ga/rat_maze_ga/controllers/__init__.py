"""The policies that choose actions, and the motion layer that executes them."""
