"""The mathematics: arrays in, numbers out, no I/O."""
