"""Search for the margin, scale, embedding size and learning rate, on Optuna."""

from contextlib import suppress
from dataclasses import replace

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from seenbefore.train_options import Options
from seenbefore.training.loop import Diverged, Trainer
from seenbefore.training.recipes import Learnt, Task, learn

RANDOM_TRIALS = 5


def search(task: Task, options: Options, trainer: Trainer) -> Learnt:
    """The best of `options.search` trainings, the first with the defaults. What the user has
    set stays as it is. Seeded, so that after an interrupt it finds its own checkpoints."""
    rate, sphere = options["learning_rate"], options["loss"] == "sphereface"
    ranges: dict[str, BaseDistribution] = {
        "margin": FloatDistribution(1, 1.8) if sphere else FloatDistribution(0, 0.8),
        "scale": FloatDistribution(4, 64, log=True),
        "embedding_size": IntDistribution(8, 256, log=True),
        "learning_rate": FloatDistribution(rate / 10, rate * 10, log=True),
    }
    free = {
        name: values
        for name, values in ranges.items()
        if getattr(options, name) is None and options[name] is not None
    }
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=options.seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial({name: options[name] for name in free})
    best, trials = None, options.search if free else 1
    for number in range(1, trials + 1):
        trial, validation_score = study.ask(free), 0.0
        with suppress(Diverged):
            tried = replace(options, **trial.params)
            learnt = learn(task, tried, trainer.titled(f"Trial {number} of {trials}"))
            validation_score = learnt.outcome.validation_score or 0
            if best is None or validation_score > study.best_value:
                best = learnt
        study.tell(trial, validation_score)
    if best is None:
        raise Diverged("every trial diverged; try a lower learning rate")
    return best
