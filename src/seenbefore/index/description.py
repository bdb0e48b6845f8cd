"""Say in plain words what a gallery holds, what it chose and what to expect of it."""

from sqlite3 import Connection

from seenbefore import priors
from seenbefore.index.choice import describe_choice
from seenbefore.index.retuning import newly_named, outgrown
from seenbefore.results import Forecast, Info, Rates
from seenbefore.scoring.examples import NEGATIVE
from seenbefore.scoring.scorers import is_own
from seenbefore.store import catalogue, history, scenes, state
from seenbefore.store.serialisation import Preferences
from seenbefore.tuning.calibration import Calibration, Goal
from seenbefore.wording import count, listing


def describe(database: Connection) -> Info:
    rows, sizes = catalogue.classes(database), catalogue.sizes(database)
    classes = dict(sorted((row.name, sizes[number]) for number, row in rows.items()))
    preferences, tuning, fit = (
        state.preferences(database),
        state.tuning(database),
        state.fit(database),
    )
    advice, goal = [], preferences.goal
    if goal.kind == "reject-unknown" and not (fit and fit.calibration.unknown_from == "strangers"):
        advice.append(
            f"The goal to {_goal(goal)} waits for more different images of no class; "
            "use add --unknown."
        )
        goal = Goal()
    if lone := [name for name, size in classes.items() if size == 1]:
        advice.append(f"There is only one example of {listing(lone)}; a few more will help most.")
    if provisional := [row.name for row in rows.values() if row.provisional]:
        advice.append(
            f"Provisional: {listing(provisional)}. Confirm with rename, or merge or remove."
        )
    if (
        fit
        and (accuracy := fit.calibration.accuracy) is not None
        and accuracy < priors.POOR_ACCURACY
    ):
        advice.append(
            f"It names the right class for only {accuracy:.0%} of its own examples, so many "
            "accepted images will get a wrong name. Check the labels with audit, add examples, or "
            "try train or another encoder."
        )
    if fit and fit.predates_wear:
        advice.append("Run tune to get probabilities, and better answers for a poorer camera.")
    texts = state.texts(database)
    lacked = {*(tuning.config.lacked if tuning else ()), texts.lacked} - {""}
    advice += [f"It might do better, but {cause}; then run tune." for cause in sorted(lacked)]
    if tuning and not tuning.config.text_gain and any(row.description for row in rows.values()):
        advice.append("Its encoders cannot read descriptions, so only the examples count.")
    if tuning and newly_named(database, tuning):
        advice.append("The classes have new names; tune may make use of their meaning.")
    if tuning and outgrown(tuning, sizes):
        advice.append("The gallery has doubled since it was tuned; tune may find a better choice.")
    ordered = sorted(rows.values())
    counted = texts.phrases if fit and is_own(fit.settings) else {}
    return Info(
        revision=state.revision(database)[0],
        format=database.execute("PRAGMA user_version").fetchone()[0],
        classes=classes,
        groups={row.name: row.group for row in ordered if row.group},
        provisional=provisional,
        strangers=sizes[NEGATIVE],
        goal=_goal(goal),
        threshold=fit.calibration.threshold if fit else None,
        expected=_forecast(fit.calibration, preferences, bool(texts.descriptions)) if fit else None,
        choice=describe_choice(tuning.config, fit.with_texts(texts), preferences, texts, sizes)
        if tuning and fit
        else None,
        undo=history.last_change(database),
        advice=advice,
        scenes=len(scenes.ids(database)),
        descriptions={row.name: row.description for row in ordered if row.description},
        unknown_descriptions=catalogue.negative_descriptions(database),
        counted_names=dict(sorted((rows[n].name, phrase) for n, phrase in counted.items())),
    )


def _goal(goal: Goal) -> str:
    if goal.rate is None:
        return "balance known images accepted and unknown ones rejected"
    if goal.kind == "threshold":
        return "keep the threshold that was given"
    if goal.kind == "keep-known":
        return f"accept {100 * goal.rate:g}% of known images"
    return f"reject {100 * goal.rate:g}% of unknown images"


def _forecast(calibration: Calibration, preferences: Preferences, described: bool) -> Forecast:
    there = preferences.in_the_field
    images = there.images if there and calibration.known_from == "field" else 0
    known = {
        "examples": f"The known rate comes from {count(calibration.known_trials, 'example')} held "
        "out in turn, and assumes that new images are taken the way the examples were.",
        "copies": "The known rate is a rough guess from altered copies, because too few classes "
        "have a second, different example.",
        "descriptions": "No class has an example, so both rates are rough guesses from other "
        "galleries of descriptions.",
        "field": f"The known rate is estimated from {count(images, 'field image')}, of which about "
        f"{calibration.unknown_share:.0%} seem unknown; probabilities rest on that share.",
    }
    unknown = {
        "strangers": f"The unknown rate comes from {count(calibration.unknown_trials, 'image')} "
        "of no class, and assumes that other unknowns are like them.",
        "classes": "The unknown rate is at best: it comes from hiding whole classes, and real "
        "unknowns are often closer. Give some with add --unknown to measure it.",
        "descriptions": "A few examples, or tune --field, will measure them.",
        "field": "The unknown rate comes from scoring those without their best class.",
        "empty frames": "The unknown rate is at best: with one class, only blanks and noise could "
        "be tried. Give real unknowns with add --unknown to measure it.",
    }
    assumes = f"{known[calibration.known_from]} {unknown[calibration.unknown_from]}"
    if described and calibration.known_from in ("examples", "copies"):
        assumes += " Neither rate takes account of descriptions that have no examples."
    if calibration.known_range and not images:
        assumes += (
            f" Probabilities assume that {calibration.unknown_share:.0%} of images are unknown."
        )
    return Forecast(
        calibration.known_accepted,
        calibration.unknown_rejected,
        calibration.accuracy,
        calibration.unknown_from not in ("strangers", "field"),
        assumes,
        [(known, unknown) for known, unknown in calibration.trade_off],
        calibration.known_range,
        calibration.unknown_range,
        calibration.usual_score,
        Rates(*calibration.poorer_camera) if calibration.poorer_camera else None,
        calibration.unknown_share,
        images,
    )
