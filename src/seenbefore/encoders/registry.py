"""The encoders that come with seenbefore, and those that a gallery tries by default."""

from seenbefore.encoders.graphs.dinov2 import DINOV2_BASE, DINOV2_SMALL
from seenbefore.encoders.graphs.efficientnet import EFFICIENTNET_B0
from seenbefore.encoders.graphs.siglip import SIGLIP2_BASE
from seenbefore.encoders.pretrained import Pretrained
from seenbefore.encoders.spec import COLOUR

BUILT_IN: dict[str, Pretrained] = {
    encoder.name: encoder for encoder in (DINOV2_SMALL, DINOV2_BASE, EFFICIENTNET_B0, SIGLIP2_BASE)
}
DEFAULT_VIT, DEFAULT_CNN = DINOV2_SMALL, EFFICIENTNET_B0
AUTOMATIC_VIEWS = (*DEFAULT_VIT.views, DEFAULT_CNN.views[0], COLOUR)
# A gallery tries the first where those leave errors, and both for `tune --best`.
STRONG, LARGE_VIT = SIGLIP2_BASE, DINOV2_BASE
STRONG_VIEWS = STRONG.views[:2]  # its others gain too little to be worth a chance win
TEXT_VIEW = STRONG.views[0]  # the one that texts can be compared with
assert STRONG.text
TEXT_TOWER = STRONG.text
# Whatever a gallery's own encoder. Stored finders depend on these.
FINDER_ENCODER, FINDER_LAYERS = DINOV2_SMALL, (6, 9)
