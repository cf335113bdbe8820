"""The stored format, and the folders that hold it."""
