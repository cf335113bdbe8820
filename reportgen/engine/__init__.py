"""The passes over the rows, the evidence that they leave, and the engines that run them."""
