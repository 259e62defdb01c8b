"""`make gpu-check`: tries every GPU feature on a real device. docs/gpu-check.md is its manual."""
