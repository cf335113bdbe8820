"""`reportgen init`: a first config, from guesses that are tested against the data. Start at steps.py."""
