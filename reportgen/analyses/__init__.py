"""From accumulators to records."""
