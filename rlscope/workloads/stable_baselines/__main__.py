from rlscope.workloads.command import main

main("stable_baselines")
