"""When a gallery tries the stronger encoders, how it weighs them, and when it keeps them."""

from dataclasses import replace

from seenbefore import priors
from seenbefore.encoders.registry import DEFAULT_VIT, LARGE_VIT, STRONG_VIEWS, TEXT_VIEW
from seenbefore.encoders.spec import COLOUR
from seenbefore.tuning import search
from seenbefore.tuning.first_guess import Weights
from seenbefore.tuning.search import Configuration, CrossValidator


def leaves_errors(validator: CrossValidator, best: Configuration, held_out: int) -> bool:
    share, examples = priors.ERRORS_WORTH_A_TRY
    return 1 - validator.oscr(best) >= max(share, examples / held_out)


def with_text_view(small: Configuration, guess: Weights) -> Configuration:
    """At the weight that suits the kind of images that the first `guess` saw. Examples are more
    alike than queries will be, so they understate what it does for varieties of one thing."""
    weights = priors.STRONG_WEIGHTS
    varieties = min(1, 2 * guess.get(COLOUR, 0) / priors.COLOUR_WEIGHT)
    weight = weights["photo"] * (weights["variety"] / weights["photo"]) ** varieties
    return weighted(small, weights["design"] if search.layout_view(small.weights) else weight)


def weighted(small: Configuration, weight: float) -> Configuration:
    """With the text view at that many times the weight of all the others."""
    return search.joined(small, TEXT_VIEW, weight * sum(small.weights.values()))


def enlarged(small: Configuration) -> Configuration:
    """The large encoder in the small one's place, except for layouts, where it is not known to
    do better."""
    if search.layout_view(small.weights):
        return small
    weights = {
        view._replace(encoder=LARGE_VIT.name) if view.encoder == DEFAULT_VIT.name else view: weight
        for view, weight in small.weights.items()
    }
    return replace(small, weights=weights)


def contest(
    validator: CrossValidator, small: Configuration, usual: Configuration
) -> tuple[Configuration, bool]:
    """The best use of the strong encoder, starting from the `usual` one, and whether that removes
    enough of the errors. A clear loser is spared the worn copies."""
    rivals = [weighted(small, weight) for weight in priors.STRONG_RIVALS]
    rivals += [Configuration.usual(small.shape, {view: 1.0}) for view in STRONG_VIEWS]
    rivals += [weighted(search.joined(small, view, 0.3), 0.3) for view in STRONG_VIEWS[1:]]

    hopeful, share = validator.best([usual, *rivals]), priors.STRONG_GAIN_SHARE
    if validator.soft_error(hopeful) > (1 - share) * validator.soft_error(small):
        return hopeful, False
    if (winner := validator.better(small, [usual, *rivals])) is small:
        return hopeful, False
    # The examples tell whether it helps far better than they tell how much of it is best.
    if validator.loss(usual) < validator.loss(small):
        winner = validator.better(usual, rivals, priors.STRONG_PROOF)
    return without_small_vit(validator, winner), True


def without_small_vit(validator: CrossValidator, strong: Configuration) -> Configuration:
    """Where the strong encoder carries the gallery, no cascade spares any work. The small
    transformer then adds little to it, and gives up its weight to texture and colour, unless it
    proves its worth. On varieties that is a quarter less work, at the same OSCR within 0.4."""
    small = {view: weight for view, weight in strong.weights.items() if view != TEXT_VIEW}
    kept = {view: weight for view, weight in small.items() if view.encoder != DEFAULT_VIT.name}
    share = sum(small.values()) / sum(strong.weights.values())
    if share >= priors.FIRST_STAGE_SHARE or not kept.keys() - {COLOUR}:
        return strong
    gain = sum(small.values()) / sum(kept.values())
    weights = {view: gain * weight for view, weight in kept.items()}
    lean = replace(strong, weights=weights | {TEXT_VIEW: strong.weights[TEXT_VIEW]})
    return strong if strong.patch_view else validator.better(lean, [strong], proof=0.5)
