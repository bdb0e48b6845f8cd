"""The encoders that come with seenbefore, and those that a gallery tries by default."""

from seenbefore.encoders.graphs.dinov2 import DINOV2_BASE, DINOV2_SMALL
from seenbefore.encoders.graphs.efficientnet import EFFICIENTNET_B0
from seenbefore.encoders.pretrained import Pretrained
from seenbefore.encoders.spec import COLOUR

BUILT_IN: dict[str, Pretrained] = {
    encoder.name: encoder for encoder in (DINOV2_SMALL, DINOV2_BASE, EFFICIENTNET_B0)
}
DEFAULT_VIT, DEFAULT_CNN = DINOV2_SMALL, EFFICIENTNET_B0
AUTOMATIC_VIEWS = (*DEFAULT_VIT.views, DEFAULT_CNN.views[0], COLOUR)
