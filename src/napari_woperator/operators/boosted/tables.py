"""Adding up small tables: the inner loop of applying an operator."""

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.base.kernels import kernel

DEPTH = 6
"""A table is indexed by this many (plane > threshold) bits."""
GROUP = 8
"""After each group of tables, pixels that are settled drop out."""
MAX_TABLES = 256
"""So that 8-bit entries add up within 16 bits."""
UNITS_PER_NAT = 64
SETTLED = 5 * UNITS_PER_NAT
"""The lead in log-odds at which a pixel is settled."""
SCORES_PER_NAT = UNITS_PER_NAT // 2
"""A score is 128 plus a class's lead over the best other class, in these units."""

_RUN = 64
_LANES = 4
_at = np.uint64


def packed(entries: Array) -> Array:
    """Turn uint8 (tables, 64, classes) into (words, tables * 64) with four classes in each 64-bit word."""
    tables, size, classes = entries.shape
    lanes = np.zeros((tables * size, -(-classes // _LANES) * _LANES), np.uint16)
    lanes[:, :classes] = entries.reshape(-1, classes)
    return np.ascontiguousarray(lanes.view(np.uint64).T)


@kernel
def add_tables(memory: Array, starts: Array, thresholds: Array, words: Array, stride: int, scores: Array, SETTLED: int) -> None:
    """Fill (classes, rows, columns) `scores`. `starts` and `thresholds` are (tables, DEPTH)."""
    classes, rows, columns = scores.shape
    indices = np.empty(GROUP * _RUN, np.uint8)
    sums = np.empty(len(words) * _RUN, np.uint64)
    lanes = sums.view(np.uint16)
    best = np.empty(_RUN, np.uint16)
    second = np.empty(_RUN, np.uint16)
    totals = np.empty(len(words) * _LANES * _RUN, np.uint16)
    active = np.empty(_RUN, np.uint8)
    flat_words = words.reshape(-1)
    flat_scores = scores.reshape(-1)
    for y in range(rows):
        for left in range(0, columns, _RUN):
            place = y * stride + left
            count = width = min(_RUN, columns - left)
            sums[:] = 0
            for x in range(_RUN):
                active[x] = x
            for group in range(0, len(starts), GROUP):
                for member in range(GROUP):
                    t = group + member
                    a, b, c = _at(starts[t, 0] + place), _at(starts[t, 1] + place), _at(starts[t, 2] + place)
                    d, e, f = _at(starts[t, 3] + place), _at(starts[t, 4] + place), _at(starts[t, 5] + place)
                    ta, tb, tc = thresholds[t, 0], thresholds[t, 1], thresholds[t, 2]
                    td, te, tf = thresholds[t, 3], thresholds[t, 4], thresholds[t, 5]
                    for x in range(_at(_RUN)):
                        indices[_at(member * _RUN) + x] = (
                            (memory[a + x] > ta) * 1
                            | (memory[b + x] > tb) * 2
                            | (memory[c + x] > tc) * 4
                            | (memory[d + x] > td) * 8
                            | (memory[e + x] > te) * 16
                            | (memory[f + x] > tf) * 32
                        )
                for word in range(len(words)):
                    first = _at(word * words.shape[1] + (group << DEPTH))
                    for slot in range(count):
                        x = _at(active[slot])
                        total = sums[_at(word * _RUN) + x]
                        for member in range(GROUP):
                            total += flat_words[first + _at(member << DEPTH) + indices[_at(member * _RUN) + x]]
                        sums[_at(word * _RUN) + x] = total
                for word in range(len(words)):
                    base = _at(word * _LANES * _RUN)
                    for x in range(_at(_RUN)):
                        for lane in range(_LANES):
                            totals[base + _at(lane * _RUN) + x] = lanes[base + x * _at(_LANES) + _at(lane)]
                best[:] = 0
                second[:] = 0
                for label in range(classes):
                    for x in range(_at(_RUN)):
                        total16 = totals[_at(label * _RUN) + x]
                        second[x] = max(second[x], min(best[x], total16))
                        best[x] = max(best[x], total16)
                least = np.uint16(SETTLED)
                for x in range(_at(width)):
                    least = min(least, np.uint16(best[x] - second[x]))
                if least >= SETTLED:
                    break
                count = 0
                for x in range(_at(width)):
                    active[_at(count)] = x
                    count += np.uint16(best[x] - second[x]) < SETTLED
            for label in range(classes):
                out = _at((label * rows + y) * columns + left)
                for x in range(_at(width)):
                    own = totals[_at(label * _RUN) + x]
                    rival = second[x] if own == best[x] else best[x]
                    lead = np.int32(np.int32(own) - np.int32(rival)) >> 1
                    flat_scores[out + x] = min(max(np.int32(lead + 128), np.int32(0)), np.int32(255))
