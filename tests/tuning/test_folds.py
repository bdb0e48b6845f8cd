import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from vectors import few_cases

from seenbefore.tuning.folds import NEVER, assign_folds
from seenbefore.tuning.tuner import SAMPLE_SIZE, sample_rows


@few_cases
@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("ab"), st.integers(0, 9)), min_size=1))
def test_folds_hide_twins_together_and_never_a_whole_class(rows):
    labels, sources, pictures = map(np.array, zip(*sorted(rows), strict=True))
    fingerprints = [np.random.default_rng(picture).bytes(576) for picture in pictures]
    folds = assign_folds(labels, sources.tolist(), fingerprints)
    for label in set(labels):
        own = labels == label
        assert set(folds[own]) == {NEVER} or (len(set(folds[own])) > 1 and NEVER not in folds[own])
        for ties in (pictures, sources) if len(set(sources[own])) > 1 else (pictures,):
            assert all(len(set(folds[own & (ties == tie)])) == 1 for tie in set(ties[own]))


@few_cases
@given(st.lists(st.integers(2, 400), min_size=1, max_size=90))
def test_the_tuning_sample_is_bounded_and_can_be_validated(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    folds = np.concatenate([np.arange(size) * 2 // size for size in sizes])
    rows = sample_rows(labels, folds)
    assert len(set(rows)) == len(rows) <= SAMPLE_SIZE
    assert all(set(folds[rows][labels[rows] == label]) == {0, 1} for label in set(labels[rows]))
