"""The learning rate through a run."""

from yolokit.training.settings import TrainSettings

_FINAL_SHARE = 0.02  # of the highest rate, at the end of the linear schedule
_DARKNET_STEPS = (0.8, 0.9)
_DARKNET_BURN_IN_POWER = 4


def learning_rate(settings: TrainSettings, progress: float) -> float:
    """The rate when the run is `progress`, 0 to 1, done."""
    rise = min(1, progress / settings.warm_up) if settings.warm_up else 1
    match settings.schedule:
        case "linear":
            return settings.rate * rise * (1 - (1 - _FINAL_SHARE) * progress)
        case "steps":
            falls = sum(progress >= step for step in _DARKNET_STEPS)
            return settings.rate * rise**_DARKNET_BURN_IN_POWER * 0.1**falls
        case "constant":
            return settings.rate * rise
