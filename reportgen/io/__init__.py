"""From files, queries and frames to validated batches. One reader a format, in formats/."""
