"""`make bench`: the overhead and accuracy of RL-Scope, beside other profilers."""
