"""Runs inside the profiled process, on the standard library and one C core alone."""
