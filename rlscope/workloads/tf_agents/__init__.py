"""The study's trainer on tf-agents."""
