"""PPO on observations that are sentences. docs/text.md is its manual."""

from rlscope.workloads.text.translators import register_translators

__all__ = ["register_translators"]
