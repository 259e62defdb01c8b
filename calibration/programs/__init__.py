"""The trainings that the benchmarks time. They run in the trainers' environments."""
