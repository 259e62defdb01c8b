"""Renders summaries for the terminal, as figures and as LaTeX."""
