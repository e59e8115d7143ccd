"""What changed between results of several dates."""
