"""A comparison of two sides, for people and for programs."""
