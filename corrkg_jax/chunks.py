"""Groups a stream into lists."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from corrkg_jax.errors import InputError

Item = TypeVar("Item")


def iterate_chunks(
    items: Iterable[Item], get_capacity: Callable[[], float], get_size: Callable[[Item], float] = lambda _: 1
) -> Iterator[list[Item]]:
    """Yield non-empty lists of consecutive `items`, each as soon as the sum of their sizes reaches the capacity.

    If `items` raises an `InputError`, the items before it are yielded first.
    """
    chunk: list[Item] = []
    total_size = 0.0
    try:
        for item in items:
            chunk.append(item)
            total_size += get_size(item)
            if total_size >= get_capacity():
                yield chunk
                chunk, total_size = [], 0
    except InputError:
        if chunk:
            yield chunk
        raise
    if chunk:
        yield chunk
