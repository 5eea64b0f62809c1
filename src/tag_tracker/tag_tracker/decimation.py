"""Evenly spaced sampling of a stream of unknown length, in bounded memory."""

from typing import Generic, TypeVar

Item = TypeVar("Item")


class StreamDecimator(Generic[Item]):
    """Keeps every n-th item, and doubles n whenever more than `max_count` items are stored."""

    def __init__(self, max_count: int) -> None:
        self.items: list[Item] = []
        self._max_count, self._stride, self._input_count = max_count, 1, 0

    def add_item(self, item: Item) -> None:
        if self._input_count % self._stride == 0:
            self.items.append(item)
            if len(self.items) > self._max_count:
                self.items, self._stride = self.items[::2], 2 * self._stride
        self._input_count += 1
