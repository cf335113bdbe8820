"""The history folder, what changed between runs or datasets and why, and whether the checks pass."""
