"""Where does reinforcement-learning training time go?"""

from rlscope.tracer.operations import operation

__version__ = "0.1.0"
__all__ = ["operation"]
