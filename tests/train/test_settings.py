import pytest

from yolokit.training.settings import resolve_settings


@pytest.mark.parametrize(
    ("text", "seconds"), [("5m", 300), ("1h30m", 5400), ("90", 90), (2.5, 2.5), ("2 min", 120)]
)
def test_times(text, seconds):
    assert resolve_settings({"epochs": 3}, {"time": text}).seconds == seconds


@pytest.mark.parametrize(
    "bad",
    [
        {"time": "soon"},
        {"time": "1m", "epochs": 1},
        {"epochs": 0},
        {"lr": "fast"},
        {"flip": 2},
        {"lrr": 1},
        {"recipe": "x"},
    ],
)
def test_bad_settings_are_usage_errors(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        resolve_settings(bad)
