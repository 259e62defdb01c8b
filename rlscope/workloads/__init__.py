"""The training programs of the study. They run in environments of their own."""
