"""Samples CPU, GPU and memory use from outside the training processes."""
