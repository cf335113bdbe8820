"""From YAML, or a mapping, to a checked Config."""
