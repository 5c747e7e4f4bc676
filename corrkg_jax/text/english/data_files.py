"""Reads the word lists in the `data` directory, which have one entry per line."""

from collections.abc import Collection, Mapping
from importlib.util import find_spec
from pathlib import Path

_DATA_DIRECTORY = Path(__file__).with_name("data")


def read_word_list(name: str) -> list[str]:
    """Return the lines of `data/<name>.txt`, except comments."""
    lines = (_DATA_DIRECTORY / f"{name}.txt").read_text("utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


def find_package_file(package_name: str, relative_path: str) -> Path:
    """Return the path of a data file of an installed package, without importing the package."""
    spec = find_spec(package_name)
    if not (spec and spec.origin):
        raise ModuleNotFoundError(f"No module named {package_name!r}", name=package_name)
    return Path(spec.origin).parent / relative_path


def build_word_masks(words_by_bit: Mapping[int, Collection[str]]) -> dict[str, int]:
    """Map each word to the bits of all the lists that contain it, so that one lookup tests every list."""
    mask_by_word: dict[str, int] = {}
    for bit, words in words_by_bit.items():
        for word in words:
            mask_by_word[word] = mask_by_word.get(word, 0) | bit
    return mask_by_word
