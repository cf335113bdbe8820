"""The passes over the rows, the sums that they leave, and the engines that run them."""
