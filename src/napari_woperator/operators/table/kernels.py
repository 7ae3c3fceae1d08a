"""Hashing window configurations, counting their labels, and looking them up."""

from functools import cache

import numpy as np

from napari_woperator.base.images import Array
from napari_woperator.base.kernels import kernel

CLASS_BITS = 5
"""A key's low bits are free, so that a class can ride in them through a sort."""

_KEY_MASK = np.uint64(2**64 - 2**CLASS_BITS)


@cache
def multipliers(count: int) -> Array:
    """Return the first outputs of SplitMix64 from seed 0, made odd. Stored keys depend on them."""
    state = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((state ^ (state >> np.uint64(31))) | np.uint64(1))


@kernel
def hash_windows(levels: Array, places: Array, taps: Array, factors: Array, dropped: int) -> Array:
    """Return the key of the configuration at each of `places` in the flat, padded `levels`."""
    keys = np.empty(len(places), np.uint64)
    for index in range(len(places)):
        key = np.uint64(0)
        for tap in range(len(taps)):
            key += factors[tap] * np.uint64(levels[np.uint64(places[index] + taps[tap])] >> dropped)
        keys[index] = key & _KEY_MASK
    return keys


@kernel
def _write_shares(counts: Array, shares: Array) -> None:
    total, winner = 0.0, 0
    for index in range(len(counts)):
        total += counts[index]
        if counts[index] > counts[winner]:
            winner = index
    for index in range(len(counts)):
        shares[index] = 255 * counts[index] / total
    # Rounding must not turn a narrow win into a tie.
    for index in range(winner):
        if shares[index] == shares[winner]:
            shares[winner] += 1


@kernel
def count_labels(tagged: Array, classes: int) -> tuple[Array, Array]:
    """Turn sorted keys that carry a class into the distinct keys and each class's share of 255."""
    distinct = 0
    for index in range(len(tagged)):
        distinct += index == 0 or (tagged[index] ^ tagged[index - 1]) & _KEY_MASK != 0
    keys = np.empty(distinct, np.uint64)
    shares = np.empty((distinct, classes), np.uint8)
    counts = np.zeros(classes, np.float64)
    entry = 0
    for index in range(len(tagged)):
        counts[tagged[index] & ~_KEY_MASK] += 1
        if index + 1 == len(tagged) or (tagged[index] ^ tagged[index + 1]) & _KEY_MASK:
            keys[entry] = tagged[index] & _KEY_MASK
            _write_shares(counts, shares[entry])
            counts[:] = 0
            entry += 1
    return keys, shares


@kernel
def find_keys(wanted: Array, keys: Array, starts: Array, shift: int) -> Array:
    """Return the entry of each wanted key, or -1. ``starts[key >> shift]`` is where the search begins."""
    entries = np.empty(len(wanted), np.int64)
    # A loop with no branch lets the memory fetch many starts at once.
    for index in range(len(wanted)):
        entries[index] = starts[wanted[index] >> np.uint64(shift)]
    for index in range(len(wanted)):
        key, entry = wanted[index], np.uint64(entries[index])
        while entry < len(keys) and keys[entry] < key:
            entry += np.uint64(1)
        entries[index] = np.int64(entry) if entry < len(keys) and keys[entry] == key else -1
    return entries


@kernel
def copy_found(entries: Array, shares: Array, pending: Array, result: Array) -> Array:
    """Give each pending pixel that has an entry its shares, and return the rest."""
    left = np.empty_like(pending)
    count = 0
    for index in range(len(pending)):
        if entries[index] < 0:
            left[count] = pending[index]
            count += 1
        else:
            for label in range(shares.shape[1]):
                result[label, np.uint64(pending[index])] = shares[np.uint64(entries[index]), label]
    return left[:count]


@kernel
def multiply(shares: Array) -> Array:
    """Combine (tables, classes, pixels) by the product of the posteriors."""
    tables, classes, count = shares.shape
    result = np.empty((classes, count), np.uint8)
    product = np.empty(classes, np.float64)
    scaled = np.empty(classes, np.uint8)
    for pixel in range(count):
        for label in range(classes):
            product[label] = 1.0
            for table in range(tables):
                # Half a step keeps one table's zero from vetoing all the others.
                product[label] *= shares[table, label, pixel] + 0.5
        _write_shares(product, scaled)
        for label in range(classes):
            result[label, pixel] = scaled[label]
    return result
