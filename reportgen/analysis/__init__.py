"""From estimates to the records, findings and rankings of one run."""
