"""Work that trains nothing takes over: evaluation, or logging and checkpoints."""

import re
from collections import Counter

from rlscope import stages
from rlscope.analysis.advice.finding import Finding, percent
from rlscope.analysis.advice.run import Run, seconds_of

LEAST_SHARE = 0.2
# A run that does next to nothing else is an evaluation script.
LEAST_TRAINING_SHARE = 0.01
_SAVING = re.compile(r"checkpoint|(?<![a-z])sav(e|ing)(?![a-z])", re.IGNORECASE)
_LOGGING = re.compile(r"(?<![a-z])log(s|ging|ger)?(?![a-z]|_prob)|tensorboard|wandb|video", re.IGNORECASE)
_CALLBACK = "callback"


def evaluation(run: Run) -> Finding | None:
    share = run.share(run.evaluation_sec)
    if share < LEAST_SHARE or run.share(run.steady_sec()) < LEAST_TRAINING_SHARE:
        return None
    evidence = f"Evaluation takes {percent(share)} of the training time."
    steps, training_steps = run.evaluation_steps, run.steady("env_steps")
    if steps and training_steps:
        evidence += f" It takes {steps:,.0f} environment steps, beside {training_steps:,.0f} for learning."
    how = " (`eval_freq` and `n_eval_episodes` of `EvalCallback`)" if run.is_stable_baselines else ""
    return run.finding(
        "evaluation-heavy",
        "Evaluation takes over",
        evidence,
        "Dropping evaluation",
        run.evaluation_sec,
        f"Evaluate less often or on fewer episodes{how}, or evaluate checkpoints in another process.",
        "The learning curve gets coarser, and so does the choice of a best model.",
    )


def logging(run: Run) -> Finding | None:
    spent: Counter[str] = Counter()
    for row in run.rows:
        name = row["operation"]
        if row["stage"] == stages.OTHER and (
            name == _CALLBACK or _SAVING.search(name) or _LOGGING.search(name)
        ):
            spent[name] += row["seconds"]
    whole = sum(spent.values())
    # An evaluation's own bookkeeping may lie in the callback that runs it.
    if run.share(min(whole, run.steady_sec(stages.OTHER))) < LEAST_SHARE:
        return None
    largest = spent.most_common(1)[0][0]
    parts = [f"`{name}` {percent(run.share(seconds))}" for name, seconds in spent.most_common(3)]
    evidence = (
        f"Logging, checkpoints and callbacks take {percent(run.share(whole))} of the training time: "
        f"{', '.join(part for part in parts if not part.endswith(' 0%'))}."
    )
    if (waiting := seconds_of(run.rows, operation=largest, category="Wait")) >= spent[largest] / 2:
        evidence += f" `{largest}` is blocked for {percent(waiting / spent[largest])} of its time."
    return run.finding(
        "logging-heavy",
        "Logging takes over",
        evidence,
        "Dropping them, with all the collecting that they may slow down,",
        # After each save the caches are cold, which was seen to slow acting and stepping by a third.
        run.collecting_sec,
        _change(run, largest),
    )


def _change(run: Run, operation: str) -> str:
    def setting(text: str) -> str:
        return f" ({text})" if run.is_stable_baselines else ""

    if operation == _CALLBACK:
        return "Do the callbacks' work once a rollout (`_on_rollout_end`), and not in every `_on_step`."
    if _SAVING.search(operation):
        return f"Save less often{setting('`save_freq` of `CheckpointCallback`')}."
    return f"Gather values in memory, and write them less often{setting('`log_interval` of `learn`')}."
