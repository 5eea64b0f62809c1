"""Cable robots under a genetic fuzzy controller, after Sathyan, Cohen and Ma (2020)."""
