"""The records of results.json, and the output folder that holds them."""
