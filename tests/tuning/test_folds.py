import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from vectors import few_cases

from seenbefore.tuning.folds import NEVER, assign_folds
from seenbefore.tuning.tuner import SAMPLE_SIZE, sample_rows


@few_cases
@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("ab"), st.integers(0, 9)), min_size=1))
def test_folds_hide_twins_together_and_never_a_whole_class(rows):
    labels, sources, pictures = map(np.array, zip(*sorted(rows), strict=True))
    folds = assign_folds(labels, sources.tolist(), pictures)
    for label in set(labels):
        own = labels == label
        assert set(folds[own]) == {NEVER} or (len(set(folds[own])) > 1 and NEVER not in folds[own])
        even = 1 / 4 < np.mean(sources[own] == "a") < 3 / 4
        for ties in (pictures, sources) if even else (pictures,):
            assert all(len(set(folds[own & (ties == tie)])) == 1 for tie in set(ties[own]))


@pytest.mark.parametrize("other", ["", "cam2"])
def test_one_example_beside_a_source_is_never_left_alone(other):
    folds = assign_folds(np.zeros(11, int), ["cam1"] * 10 + [other], np.arange(11))
    assert np.bincount(folds).max() == 3


@few_cases
@given(st.lists(st.integers(2, 400), min_size=1, max_size=90))
def test_the_tuning_sample_is_bounded_and_can_be_validated(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    folds = np.concatenate([np.arange(size) * 2 // size for size in sizes])
    rows = sample_rows(labels, folds)
    assert len(set(rows)) == len(rows) <= SAMPLE_SIZE
    assert all(set(folds[rows][labels[rows] == label]) == {0, 1} for label in set(labels[rows]))
