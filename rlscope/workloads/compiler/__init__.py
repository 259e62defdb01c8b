"""Compiler phase ordering, after AutoPhase: the simulator is LLVM. docs/compiler.md is its manual."""
