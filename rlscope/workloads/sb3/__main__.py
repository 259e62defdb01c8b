from rlscope.workloads.command import main

main("sb3")
