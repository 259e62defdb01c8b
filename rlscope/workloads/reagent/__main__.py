from rlscope.workloads.command import main

main("reagent")
