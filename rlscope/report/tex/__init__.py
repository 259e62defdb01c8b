"""Metrics as LaTeX."""
