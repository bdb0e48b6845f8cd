"""Made-up plate designs, in families of look-alikes."""

import colorsys
import itertools
from dataclasses import dataclass, replace

import numpy as np

Colour = tuple[int, int, int]

EMBLEMS = ("star", "ring", "diamond", "cross", "tree", "sun", "waves", "flag")
BACKDROPS = ("plain", "fade", "hills", "bands", "disc")
LEGENDS = (
    "LAND OF LAKES", "THE AMBER COAST", "HIGH COUNTRY", "OPEN SKIES", "VETERAN", "TRUCK",
    "WILD RIVERS", "FIRST LIGHT", "HISTORIC", "SAVE THE BEES", "DEALER", "GREEN VALLEYS",
)  # fmt: skip
_STARTS = ("Al", "Bre", "Cor", "Dun", "El", "Fal", "Gar", "Hol", "Is", "Kes", "Lor", "Mar", "Nor")
_MIDDLES = ("a", "e", "i", "o", "u", "ar", "en", "il", "or")
_ENDS = ("via", "mont", "land", "dor", "wick", "nia", "ford", "sota")


@dataclass(frozen=True)
class Design:
    """What all plates of one class have in common."""

    name: str
    state: str
    paper: Colour
    ink: Colour
    accent: Colour
    backdrop: str
    legend: str
    emblem: str
    emblem_colour: Colour
    emblem_slot: int  # how many characters stand left of the emblem
    slant: float


def invent_designs(count: int, family_size: int = 4, seed: int = 0) -> list[Design]:
    """Designs in order of state. A state's second design differs from its first only in the
    emblem; later ones also change the legend or the backdrop."""
    random = np.random.default_rng(seed)
    names = ["".join(parts) for parts in itertools.product(_STARTS, _MIDDLES, _ENDS)]
    random.shuffle(names)
    designs: list[Design] = []
    for index in range(count):
        family, member = divmod(index, family_size)
        if member == 0:
            lap, place = divmod(family, len(names))
            designs.append(_founder(names[place] + (str(lap + 1) if lap else ""), random))
        else:
            designs.append(_relative(designs[-member], member, random))
    return designs


def _colour(random: np.random.Generator, saturation: float, value: float) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(random.random(), saturation, value)
    return int(red * 255), int(green * 255), int(blue * 255)


def _founder(state: str, random: np.random.Generator) -> Design:
    light, dark = _colour(random, random.uniform(0, 0.3), 0.95), _colour(random, 0.8, 0.35)
    paper, ink = (light, dark) if random.random() < 0.8 else (dark, light)
    return Design(
        name=f"{state.lower()}-1",
        state=state,
        paper=paper,
        ink=ink,
        accent=_colour(random, 0.45, 0.85 if paper == light else 0.5),
        backdrop=str(random.choice(BACKDROPS)),
        legend=str(random.choice(LEGENDS)),
        emblem=str(random.choice(EMBLEMS)),
        emblem_colour=_colour(random, 0.9, 0.75),
        emblem_slot=int(random.choice([0, 2, 3, 6])),
        slant=float(random.choice([0, 0, 0.25])),
    )


def _relative(founder: Design, member: int, random: np.random.Generator) -> Design:
    def after(choices: tuple[str, ...], current: str, steps: int) -> str:
        return choices[(choices.index(current) + steps) % len(choices)]

    return replace(
        founder,
        name=f"{founder.state.lower()}-{member + 1}",
        emblem=after(EMBLEMS, founder.emblem, member),
        emblem_colour=_colour(random, 0.9, 0.75),
        legend=after(LEGENDS, founder.legend, member - 1),
        backdrop=after(BACKDROPS, founder.backdrop, member // 3),
    )
