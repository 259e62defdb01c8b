"""RL-Scope: where does reinforcement-learning training time go?"""

__version__ = "0.1.0"
