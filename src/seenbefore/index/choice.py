"""Say in plain words what tuning chose, what that bought and what it costs."""

from collections import Counter

from seenbefore import priors
from seenbefore.encoders.registry import BUILT_IN, LARGE_VIT, STRONG
from seenbefore.encoders.spec import COLOUR, Shape
from seenbefore.results import Choice
from seenbefore.scoring.examples import NEGATIVE
from seenbefore.scoring.scorers import SCORERS, is_own
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.texts import Texts
from seenbefore.store.serialisation import Preferences
from seenbefore.tuning.cascade import Cascade
from seenbefore.tuning.config import TunedConfig
from seenbefore.tuning.fitting import Fit
from seenbefore.wording import count


def describe_choice(
    config: TunedConfig,
    fit: Fit,
    preferences: Preferences,
    texts: Texts,
    sizes: Counter[int],
) -> Choice:
    features, shares = config.features, {str(view): share for view, share in config.shares.items()}
    settings = fit.settings
    used = [BUILT_IN.get(view.encoder) for view in features.gains if view != COLOUR]
    shape = (used[0] and used[0].fixed_shape) or features.shape
    checked = bool(features.patch_view and settings.scorer in priors.PATCH_WEIGHTS)
    sentences = [f"It looks at images at {shape.width}x{shape.height} pixels"]
    if classes := len(sizes.keys() - {NEGATIVE}):
        sentences[0] += _method(shares, settings)
        sentences += _details(config, settings, checked, "scorer" in preferences.scoring)
        sentences += _contest(config) + _speed(config) + _cascade(features.shape, fit.cascade)
        sentences += _names(texts, classes) if config.text_gain and is_own(settings) else []
    else:
        sentences[0] += f", and compares each with the descriptions, through {STRONG.name}."
    return Choice(
        encoder=preferences.encoder,
        height=shape.height,
        width=shape.width,
        views=shares,
        scorer=settings.scorer,
        reject_by=settings.reject_by,
        detail_check=checked,
        fast=preferences.fast,
        any_orientation=features.turns > 1,
        description=" ".join(sentences),
        best=preferences.best,
        going_on=fit.cascade.going_on if fit.cascade else None,
    )


def _method(shares: dict[str, float], settings: Settings) -> str:
    views = [f"{view} ({share:.0%})" if len(shares) > 1 else view for view, share in shares.items()]
    scorer = SCORERS[settings.scorer].description
    return f", compares {' and '.join(views)}, and scores by {scorer}."


def _details(config: TunedConfig, settings: Settings, checked: bool, own_scorer: bool) -> list[str]:
    sentences, turns = [], config.features.turns
    if settings.reject_by == "confidence":
        sentences.append(f"It rejects by confidence, at a scale of {settings.scale:.3g}.")
    if turns > 1:
        sentences.append(f"It takes any orientation, and so looks at each image {turns} times.")
    if checked:
        sentences.append(
            "It then checks for a small region that does not match, such as an emblem."
        )
    sentences.append(
        f"It chose {'the views' if own_scorer else 'this'} by cross-validation on its examples."
        if config.measured
        else "This is a first guess from how the images look; more examples will let it measure."
    )
    return sentences


def _contest(config: TunedConfig) -> list[str]:
    if not config.contest:
        return []
    work, errors = config.contest
    used = {view.encoder for view in config.features.gains}
    taken = " and ".join(each.name for each in (LARGE_VIT, STRONG) if each.name in used)
    cost = f"an image takes {work:.1f} times the work of the small encoders alone"
    if not errors:
        return [f"With so few examples {taken} usually helps; {cost}."] if taken else []
    change = "from {:.1%} to {:.1%}".format(*errors)
    if taken:
        return [f"With {taken}, errors on held-out examples (1 - OSCR) went {change}, and {cost}."]
    return [
        f"It also tried {STRONG.name}, which did not remove enough errors to be worth its work."
    ]


def _speed(config: TunedConfig) -> list[str]:
    if not config.speedup:
        return []
    if config.speedup == 1:
        return ["It was tuned for speed, but found nothing faster that is nearly as good."]
    cost = "an unmeasured cost in quality"
    if config.loss is not None:
        cost = f"a measured cost of {max(0, 100 * config.loss):.1f} points of OSCR"
    return [f"Tuned for speed, it does {1 / config.speedup:.0%} of the work, at {cost}."]


def _cascade(shape: Shape, cascade: Cascade | None) -> list[str]:
    """`shape` is that of the stage that follows."""
    if not cascade:
        return []
    height, width = own = cascade.stage.shape
    how = f"without {STRONG.name}" if own == shape else f"at {width}x{height}"
    look = "A second look" if cascade.earlier else "A first look"
    return [
        *_cascade(own, cascade.earlier),
        f"{look} {how} settles the clear images; about {cascade.going_on:.0%} of all images are "
        "expected to go on from there.",
    ]


def _names(texts: Texts, classes: int) -> list[str]:
    if texts.phrases:
        share = f"{len(texts.phrases):,} of {count(classes, 'class')}"
        return [f"The names of {share} agree with their examples, and count as evidence."]
    return ["The classes' names do not count: too few are seen to agree with their examples."]
