"""The planes that a level may choose from."""

from itertools import combinations

import numpy as np

from napari_woperator.operators.boosted.knobs import K
from napari_woperator.operators.boosted.planes import BLUR, DIFFUSE, DILATE, ERODE, GAP, LESSER, MIX, SHIFT
from napari_woperator.operators.boosted.program import Program


class Bank:
    """Collects steps, each once, and the planes on offer."""

    def __init__(self, inputs: int) -> None:
        self._inputs = inputs
        self._steps: dict[tuple[int, ...], int] = {}
        self._offered: dict[int, None] = {}

    def step(self, operation: int, first: int, second: int, p: int = 0, q: int = 0, r: int = 0) -> int:
        """Return the number of a step's plane."""
        return self._steps.setdefault((operation, first, second, p, q, r), self._inputs + len(self._steps))

    def blur(self, plane: int, *taps: int) -> int:
        for tap in taps:
            plane = self.step(BLUR, plane, plane, tap)
        return plane

    def morph(self, operation: int, plane: int, *taps: int) -> int:
        for tap in taps:
            plane = self.step(operation, plane, plane, abs(tap), int(tap < 0))
        return plane

    def diffuse(self, plane, guide, stiffness, *taps):
        for tap in taps:
            plane = self.step(DIFFUSE, plane, guide, tap, 0, stiffness)
        return plane

    def difference(self, first: int, second: int, gain: float = 1) -> int:
        return self.step(MIX, first, second, int(16 * gain), -int(16 * gain), 128)

    def offer(self, *planes: int) -> None:
        self._offered |= dict.fromkeys(planes)

    def program(self) -> Program:
        steps = np.array(list(self._steps), np.int32).reshape(-1, 6)
        return Program(self._inputs, steps, np.array(list(self._offered), np.int32))


def colours(bank, channels):
    if channels == 1:
        return 0, [0]
    pairs = list(combinations(range(channels), 2)) if channels <= 3 else [(c, c + 1) for c in range(channels - 1)]
    diffs = [bank.difference(a, b, K["cgain"]) for a, b in pairs]
    return 1, [*range(channels), *diffs]


def image_planes(bank, channels, taps, morph, absolute=9):
    main, bases = colours(bank, channels)
    for base in [main, *(b for b in bases[::-1] if b != main)][:absolute]:
        plane = base
        if K["raw"] or base == main:
            bank.offer(base)
        for tap in taps:
            plane = bank.blur(plane, tap)
            bank.offer(plane)
    if K["more"] and channels == 3:
        for t in K["more"]:
            r, g, b, rg, rb, gb = (bank.blur(x, *t) for x in bases)
            bank.offer(bank.step(MIX, rg, gb, 16, -16, 128), bank.step(MIX, rg, rb, 12, 12, -64), bank.step(MIX, rb, gb, 12, 12, -64))
            bank.offer(bank.step(MIX, rg, g, 16, 16, -160), bank.step(MIX, rg, g, 16, 8, -80), bank.step(MIX, gb, g, 16, -8, 100), bank.step(MIX, rb, g, 16, 8, -80))
    scales = [bank.blur(main, *taps[:count]) for count in range(len(taps) + 1)]
    for fine, coarse in zip(scales, scales[1:]):
        bank.offer(bank.difference(fine, coarse, 4))
    for fine, coarse in zip(scales, scales[2:]):
        bank.offer(bank.difference(fine, coarse, 2))
    for n, (fine, coarse) in enumerate(zip(scales[: K["tex"]], scales[1:])):
        rough = bank.step(GAP, fine, coarse, K["rgain"])
        for count in range(n + 1, len(taps) + 1):
            bank.offer(bank.blur(rough, *taps[:count]))
    for base in [main, *bases[channels:]][: K["mbases"]]:
        smooth = low = high = bank.blur(base, 1)
        for count, tap in enumerate(morph):
            low, high = bank.morph(ERODE, low, tap), bank.morph(DILATE, high, tap)
            if absolute >= 9:
                bank.offer(low, high)
            if base == main:
                bank.offer(bank.step(MIX, high, low, 32, -32), bank.step(MIX, high, smooth, 32, -32), bank.step(MIX, smooth, low, 32, -32))
                if count in K["iopen"]:
                    bank.offer(bank.morph(DILATE, low, *morph[: count + 1]), bank.morph(ERODE, high, *morph[: count + 1]))


def guides(bank, channels):
    main, bases = colours(bank, channels)
    return [bank.blur(main, 1), *(bank.blur(b, 1, 2) for b in bases[channels:][::-1])]


def region_planes(bank, channels):
    g = guides(bank, channels)
    main, _ = colours(bank, channels)
    rough = bank.blur(bank.step(GAP, bank.blur(main, 1), bank.blur(main, 1, 2), K["rgain"]), 1, 2)
    for plane in [*g, rough]:
        for taps in K["itaps"]:
            plane = bank.diffuse(plane, g[0], K["istiff"], *taps)
            bank.offer(plane)


def neighbours(bank, plane, radius):
    for y in range(-radius, radius + 1):
        for x in range(-radius, radius + 1):
            bank.offer(bank.step(SHIFT, plane, plane, y, x) if y or x else plane)


def ring(bank, plane, d):
    e = round(d * 0.7)
    for y, x in ((d, 0), (-d, 0), (0, d), (0, -d), (e, e), (e, -e), (-e, e), (-e, -e)):
        bank.offer(bank.step(SHIFT, plane, plane, y, x))


def score_planes(bank, first, classes):
    for label in range(classes if classes > 2 else 1):
        score = first + label
        bank.offer(score, bank.blur(score, 1, 2))
        sharp = bank.step(MIX, score, score, K["sharp"], 0, 128 - 8 * K["sharp"])
        plane = sharp
        for tap in K["staps"]:
            plane = bank.blur(plane, tap)
            bank.offer(plane)
        if label in K["mlabels"]:
            morph = K["smorph"]
            low = high = bank.blur(score, 1, 2) if K["msm"] else score
            for count, tap in enumerate(morph):
                low, high = bank.morph(ERODE, low, tap), bank.morph(DILATE, high, tap)
                bank.offer(low, high)
                if count in K["sopen"]:
                    bank.offer(bank.morph(DILATE, low, *morph[: count + 1]), bank.morph(ERODE, high, *morph[: count + 1]))
        if label == 0:
            g = guides(bank, first)
            for gi, st in K["sdiff"]:
                plane = sharp
                for taps in K["dtaps"]:
                    plane = bank.diffuse(plane, g[gi % len(g)], st, *taps)
                    bank.offer(plane)
            if K["geo"]:
                fore = bank.blur(bank.step(MIX, score, score, -16, 0, 255), 1, 2)
                for seed in ([bank.morph(ERODE, fore, 2, -4, 6, -10)] + [bank.morph(ERODE, bank.blur(first + c, 1, 2), 2, -4, 6) for c in range(2, classes)]):
                    for taps in K["geo"]:
                        for t in taps:
                            seed = bank.step(LESSER, bank.morph(DILATE, seed, t), fore)
                        bank.offer(seed)
            for t, d in K["rings"]:
                ring(bank, bank.blur(sharp, *K["staps"][:t]), d)


def first_bank(channels, binary, sparse):
    bank = Bank(channels)
    if binary:
        neighbours(bank, 0, 5)
    if sparse:
        image_planes(bank, channels, K["ptaps"], K["pmorph"])
    else:
        image_planes(bank, channels, K["taps"], K["morph"])
    region_planes(bank, channels)
    return bank.program()


def later_bank(channels, classes, binary):
    bank = Bank(channels + classes)
    if binary:
        neighbours(bank, 0, 3)
        neighbours(bank, channels, 3)
    image_planes(bank, channels, K["taps2"], K["morph2"], K["abs2"])
    score_planes(bank, channels, classes)
    return bank.program()


def smoothing(channels, classes, taps):
    bank = Bank(channels + classes)
    g = guides(bank, channels)
    for label in range(classes):
        plane = channels + label
        if K["fsharp"]:
            plane = bank.step(MIX, plane, plane, K["fsharp"], 0, 128 - 8 * K["fsharp"])
        for gi, st, t in K["fdiff"]:
            plane = bank.diffuse(plane, g[gi % len(g)], st, *t)
        bank.offer(bank.blur(plane, *taps))
    return bank.program()
