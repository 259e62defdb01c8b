"""The study's trainer on sbx."""
