"""A timeline for Perfetto."""
