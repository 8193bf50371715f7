"""The fuzz targets on damaged copies of their seeds: quick, and the same on every run."""

import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.targets import AWKWARD_WORDS, TARGETS
from yolokit import YolokitError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
each_target = pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
NUMBER = re.compile(rb"\d*\.?\d+")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@each_target
def test_the_seeds_are_accepted(target, folder):
    for seed in target.seeds:
        target.check(seed, folder)


@each_target
def test_any_number_may_be_replaced_by_an_awkward_word(target, folder):
    for seed in target.seeds:
        for number in NUMBER.finditer(seed):
            for word in AWKWARD_WORDS:
                with suppress(YolokitError):
                    target.check(seed[: number.start()] + word + seed[number.end() :], folder)


@each_target
@given(data=st.data())
def test_any_stretch_may_be_replaced_by_any_bytes(target, folder, data):
    seed = data.draw(st.sampled_from(target.seeds))
    start, length = data.draw(st.integers(0, len(seed))), data.draw(st.integers(0, 30))
    patch = data.draw(st.binary(max_size=8) | st.sampled_from(AWKWARD_WORDS))
    with suppress(YolokitError):
        target.check(seed[:start] + patch + seed[start + length :], folder)
