from rlscope.workloads.command import main

main("tf_agents")
