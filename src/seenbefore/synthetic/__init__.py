"""Drawn licence plates, for the demo, tests and experiments."""

from seenbefore.synthetic.dataset import write_plates
from seenbefore.synthetic.designs import Design, invent_designs
from seenbefore.synthetic.drawing import Plate, draw_plate
from seenbefore.synthetic.scenes import draw_scene

__all__ = ["Design", "Plate", "draw_plate", "draw_scene", "invent_designs", "write_plates"]
