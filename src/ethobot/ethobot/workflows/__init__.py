"""What each command does, with typed arguments. Status goes to the `ethobot` logger."""
