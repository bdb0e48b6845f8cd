"""Thresholds from a sample of made-up scores, judged by the rates that they really achieve."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pytest

from seenbefore.scoring.model import Scores
from seenbefore.tuning.calibration import Goal, calibrate
from seenbefore.tuning.expectation import Assumptions, Expectation
from seenbefore.tuning.validation import Trials, Validation

KNOWN, UNKNOWN, NEGATIVES = NormalDist(1, 0.2), NormalDist(0, 0.2), NormalDist(0.5, 0.2)
BLANKS = np.full(12, -0.5)


def trials(scores, count, seed):
    rows, ones = np.arange(count), np.ones(count)
    drawn = np.array(scores.samples(count, seed=seed))
    return Trials(rows % 20, drawn, ones, ones, rows, drawn)


def scored(scores, by_name=0.0):
    """Against one class."""
    column, nothing = scores[:, None], np.zeros(len(scores))
    return Scores(column, column, nothing, scores, nothing, column, 0 * column + by_name)


def calibrated(goal, known=300, negatives=0, seed=0, blanks=BLANKS, copies=None, layouts=False):
    validation = Validation(
        trials(KNOWN, known, seed),
        trials(UNKNOWN, 300, seed + 100),
        trials(NEGATIVES, negatives, seed + 200),
    )
    copies = None if copies is None else scored(copies)
    expected = Expectation.of(validation, blanks, copies, Assumptions.about(20, layouts))
    return calibrate(expected, expected.negatives, goal, None, 0.3)


def accepted(scores, calibration):
    return 1 - scores.cdf(calibration.threshold)


@pytest.mark.parametrize("rate", [0.7, 0.9, 0.99])
def test_goals_are_met_by_new_scores(rate):
    kept = [accepted(KNOWN, calibrated(Goal("keep-known", rate), seed=s)) for s in range(10)]
    assert 1 - np.mean(kept) == pytest.approx(1 - rate, rel=0.35)
    strict = (calibrated(Goal("reject-unknown", rate), negatives=400, seed=s) for s in range(10))
    assert np.mean([accepted(NEGATIVES, each) for each in strict]) == pytest.approx(
        1 - rate, rel=0.35
    )


def test_the_balanced_threshold_lies_between_the_kinds_and_its_forecast_holds():
    found = calibrated(Goal())
    assert 0.45 < found.threshold < 0.65
    assert found.known_accepted == pytest.approx(accepted(KNOWN, found), abs=0.02)
    assert found.unknown_rejected == pytest.approx(1 - accepted(UNKNOWN, found), abs=0.02)


def test_close_unknowns_raise_the_threshold_whether_assumed_or_shown():
    plain = calibrated(Goal()).threshold
    assert calibrated(Goal(), layouts=True).threshold > plain + 0.02
    shown = calibrated(Goal(), negatives=300)
    assert shown.threshold == pytest.approx(0.75, abs=0.06)  # where the two densities cross
    assert shown.unknown_rejected == pytest.approx(1 - accepted(NEGATIVES, shown), abs=0.04)


def test_a_handful_of_examples_does_not_pin_the_threshold_to_the_lowest_of_them():
    goal = Goal("keep-known", 0.95)
    assert min(accepted(KNOWN, calibrated(goal, known=5, seed=s)) for s in range(20)) > 0.85


def test_the_range_is_wide_with_few_examples_and_mostly_holds_the_truth():
    few, many = ([calibrated(Goal(), known, seed=s) for s in range(20)] for known in (6, 300))
    for found in (few, many):
        assert sum(f.known_range[0] <= accepted(KNOWN, f) <= f.known_range[1] for f in found) >= 17
    assert min(np.ptp(f.known_range) for f in few) > 0.15 > max(np.ptp(f.known_range) for f in many)


def test_blanks_are_rejected_unless_they_look_like_a_class():
    assert calibrated(Goal(), blanks=np.r_[BLANKS, 0.7]).threshold > 0.7
    assert calibrated(Goal(), blanks=np.r_[BLANKS, 1]).threshold == calibrated(Goal()).threshold


def test_copies_stand_in_for_examples_at_a_discount():
    found = calibrated(Goal("keep-known", 0.5), known=0, copies=np.full(48, 2.0))
    assert found.known_from == "copies"
    assert 0.6 < found.threshold < 1.2


def test_what_names_give_is_not_marked_down_as_a_copys_lead_is():
    hidden = trials(UNKNOWN, 300, 0)

    def known(lost, gained):
        validation = Validation(
            Trials.none(), replace(hidden, scores=hidden.scores - lost), Trials.none()
        )
        copies = scored(np.ones(48) + gained, gained)
        return Expectation.of(validation, BLANKS, copies, Assumptions.about(20, False)).known.median

    assert known(0.5, 0) == pytest.approx(known(0, 0))
    assert known(0, 0.2) == pytest.approx(known(0, 0) + 0.2, abs=1e-3)
