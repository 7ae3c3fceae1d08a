"""Writing a program: each method adds steps, once each, and returns the number of the last one's plane."""

import numpy as np

from napari_woperator.operators.boosted.planes import BLUR, DIFFUSE, DILATE, ERODE, GAP, MIX, SHIFT
from napari_woperator.operators.boosted.program import Program


class Bank:
    """The planes that a level may choose from, and the steps that make them."""

    def __init__(self, inputs: int) -> None:
        self._inputs = inputs
        self._steps: dict[tuple[int, ...], int] = {}
        self._offered: dict[int, None] = {}

    def offer(self, *planes: int) -> None:
        """Let tables read these planes."""
        self._offered |= dict.fromkeys(planes)

    def program(self) -> Program:
        """Return the program whose wanted planes are those on offer."""
        steps = np.array(list(self._steps), np.int32).reshape(-1, 6)
        return Program(self._inputs, steps, np.array(list(self._offered), np.int32))

    def blur(self, plane: int, *taps: int) -> int:
        """Doubling taps add up to a smooth kernel that reaches as far as their sum."""
        for tap in taps:
            plane = self._step(BLUR, plane, plane, tap)
        return plane

    def erode(self, plane: int, *taps: int) -> int:
        """A negative tap is a cross and a positive one a square; in turn they make an octagon."""
        return self._morph(ERODE, plane, taps)

    def dilate(self, plane: int, *taps: int) -> int:
        """See `erode`."""
        return self._morph(DILATE, plane, taps)

    def diffuse(self, plane: int, guide: int, stiffness: int, *taps: int) -> int:
        """Blur, but not across the edges of `guide`."""
        for tap in taps:
            plane = self._step(DIFFUSE, plane, guide, tap, 0, stiffness)
        return plane

    def shift(self, plane: int, down: int, across: int) -> int:
        """Read a neighbour."""
        return self._step(SHIFT, plane, plane, down, across) if down or across else plane

    def mix(self, first: int, first_gain: float, second: int, second_gain: float, offset: int) -> int:
        """Gains are rounded to sixteenths."""
        return self._step(MIX, first, second, round(16 * first_gain), round(16 * second_gain), offset)

    def difference(self, first: int, second: int, gain: float, offset: int = 128) -> int:
        """Equal planes give `offset`."""
        return self.mix(first, gain, second, -gain, offset)

    def gap(self, first: int, second: int, gain: int) -> int:
        """The absolute difference."""
        return self._step(GAP, first, second, gain)

    def _morph(self, operation: int, plane: int, taps: tuple[int, ...]) -> int:
        for tap in taps:
            plane = self._step(operation, plane, plane, abs(tap), int(tap < 0))
        return plane

    def _step(self, operation: int, first: int, second: int, p: int, q: int = 0, r: int = 0) -> int:
        return self._steps.setdefault((operation, first, second, p, q, r), self._inputs + len(self._steps))
