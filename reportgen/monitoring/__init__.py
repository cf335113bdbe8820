"""What changed between runs or datasets, why, and whether the checks pass."""
