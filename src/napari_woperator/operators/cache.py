"""What the live loop keeps between strokes."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar, cast

Value = TypeVar("Value")
Remember = Callable[[Hashable, Callable[[], Any]], Any]
"""Returns the value kept under a key, or computes it."""

_MAX_ENTRIES = 1024


def forget(key: Hashable, compute: Callable[[], Value]) -> Value:
    """The `Remember` that keeps nothing."""
    return compute()


def within(remember: Remember, *scope: Hashable) -> Remember:
    """Return a `Remember` whose keys cannot meet those of another scope."""
    if remember is forget:
        return forget
    return lambda key, compute: remember((*scope, key), compute)


class PlaneCache:
    """Lighting estimates and planes of recently used images, up to `max_bytes`.

    An image is known by its identity: pass the same object each time, and `clear` after changing its pixels.
    """

    def __init__(self, max_bytes: int = 512 << 20) -> None:
        self._max_bytes = max_bytes
        self._entries: OrderedDict[Hashable, tuple[Any, Any]] = OrderedDict()
        self._lock = Lock()

    @property
    def nbytes(self) -> int:
        """The memory that the kept arrays take."""
        return sum(getattr(value, "nbytes", 0) for _, value in list(self._entries.values()))

    def clear(self) -> None:
        """Drop everything."""
        with self._lock:
            self._entries.clear()

    def of(self, image: object) -> Remember:
        """Return the memory of one image."""
        return lambda key, compute: self._remember(image, (id(image), key), compute)

    def _remember(self, image: object, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return cast(Value, self._entries[key][1])
        value = compute()
        with self._lock:
            # Holding the image keeps its id from passing to another.
            self._entries[key] = image, value
            while len(self._entries) > _MAX_ENTRIES or self.nbytes > self._max_bytes:
                self._entries.popitem(last=False)
        return value
