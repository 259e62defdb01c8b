"""The study's trainer on ReAgent."""
