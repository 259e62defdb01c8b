"""The one table that maps operation names to the stages of training."""

SIMULATION = "Simulation"
INFERENCE = "Inference"
BACKPROPAGATION = "Backpropagation"
STARTUP = "Startup"
OTHER = "Other"

TRAINING_STAGES = (SIMULATION, INFERENCE, BACKPROPAGATION)
STAGES = (*TRAINING_STAGES, OTHER, STARTUP)

DEFAULT_PHASE = "default_phase"

# Rows for time outside every operation carry these names.
BEFORE_FIRST_OPERATION = "(startup)"
OUTSIDE_OPERATIONS = "(no operation)"
INTERPRETER_EXIT = "(exit)"
NOT_OPERATIONS = (BEFORE_FIRST_OPERATION, OUTSIDE_OPERATIONS, INTERPRETER_EXIT)

_OPERATIONS = {
    SIMULATION: ("simulation", "step", "env_step", "reset"),
    INFERENCE: ("inference", "sample_action", "replay_buffer_add", "collect_data"),
    BACKPROPAGATION: (
        "backpropagation",
        "train_step",
        "training_loop",
        "compute_advantage_estimates",
        "optimize_surrogate",
        "update_target_network",
        "update_actor_and_critic",
        "train_actor_and_critic",
        "train_critic",
        "evaluate",
    ),
    STARTUP: ("startup", BEFORE_FIRST_OPERATION),
}
_STAGE_OF = {name: stage for stage, names in _OPERATIONS.items() for name in names}


def stage_of(operation: str) -> str:
    """The stage of a well-known name, in any case. An unknown name is Other."""
    return _STAGE_OF.get(operation.lower(), OTHER)
