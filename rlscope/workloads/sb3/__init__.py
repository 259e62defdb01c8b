"""The study's trainer on Stable-Baselines3."""
