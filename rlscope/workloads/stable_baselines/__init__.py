"""The study's trainer on stable-baselines 2.10."""
