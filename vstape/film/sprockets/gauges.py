"""Film geometry, in millimetres."""

from typing import NamedTuple


class Gauge(NamedTuple):
    pitch: float
    hole: tuple[float, float]
    """Width and height."""
    camera: tuple[float, float]
    """The exposed frame."""
    aperture: tuple[float, float]
    """The part of it that is meant to be seen."""
    inset: float
    """From a hole's inner edge to the middle of the frame. 9.5 mm has its holes on that middle line."""
    film: float


GAUGES = {
    "16mm": Gauge(7.62, (1.83, 1.27), (10.26, 7.49), (9.95, 7.26), 5.24, 15.95),
    "9.5mm": Gauge(7.54, (2.4, 1.0), (8.5, 6.5), (8.06, 6.2), -1.2, 9.5),
    "8mm": Gauge(3.81, (1.83, 1.27), (4.88, 3.68), (4.37, 3.28), 2.48, 7.98),
    "super8": Gauge(4.234, (0.914, 1.143), (5.79, 4.06), (5.31, 4.01), 2.9, 7.98),
}
