"""Speed, memory and the coverage of intervals. Run `make bench`, or `make bench ONLY="kernel peers"`."""
