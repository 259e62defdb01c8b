"""Correction and statistics: data in, data out, no I/O."""
