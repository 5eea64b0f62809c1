"""Loading, scoring and statistical comparison of trials."""
