"""Jobs, resume, executors and experiments."""
