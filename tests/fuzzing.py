"""Searches for inputs on which a regular expression or a parser of this package takes superlinear time.

An input is a prefix, a short unit that is repeated, and a suffix. `tests/test_linear_time.py` runs a quick search.
For a longer one, run `python tests/fuzzing.py SEED INPUT_COUNT`.
"""

import ast
import importlib
import random
import re
import signal
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import regex
from sample_files import EXPORT_DOCUMENT, EXPORT_TEMPLATE_BY_NAME

import corrkg_jax
from corrkg_jax import InputError, KeyphraseExtractor, read_documents

PACKAGE_DIRECTORY = Path(corrkg_jax.__file__).parent
CHARACTER_COUNT = 2000
SCALE = 4
MAX_TIME_RATIO = 10
"""An input that is `SCALE` times as long takes 4 times as long in linear time, and 16 times in quadratic time."""
NEGLIGIBLE_SECONDS = 0.002
TIMEOUT_SECONDS = 20
COMMON_TOKENS = [*" \n\t.,;:-/\"'(){}[]<>\\$&%@#*=1aA", "ab ", "Ab ", "AB ", "\u00e9", "\u00a0"]
FILE_TEMPLATE_BY_NAME = {
    **{name: template.format(EXPORT_DOCUMENT.abstract) for name, template in EXPORT_TEMPLATE_BY_NAME.items()},
    "a.csv": 'id,title,keywords\n1,"Bees, wasps",a; b\n2,Tides,c\n',
    "a.tsv": "id\ttitle\tkeywords\n1\tBees\ta, b\n",
    "a.json": '{"results": [{"title": "Bees", "keywords": "a, b"}]}',
    "a.txt": "Bees\n\nHives cool.",
}
"""Valid files, into which the repeated unit is inserted."""


def _raise_timeout(*_):
    raise TimeoutError


def _measure_seconds(function, text):
    previous_handler = signal.signal(signal.SIGVTALRM, _raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, TIMEOUT_SECONDS)
    start_time = time.thread_time()
    try:
        with suppress(TimeoutError):
            function(text)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)
    return time.thread_time() - start_time


def is_superlinear(function, prefix, unit, suffix, character_count=CHARACTER_COUNT):
    """Compare CPU times at two lengths. A slow result must be confirmed, so that noise causes no false positive."""

    def measure_at(scale):
        return _measure_seconds(function, prefix + unit * (scale * character_count // len(unit)) + suffix)

    for _ in range(2):
        short_seconds = measure_at(1)
        if short_seconds >= TIMEOUT_SECONDS:
            return True
        if short_seconds < NEGLIGIBLE_SECONDS or measure_at(SCALE) < min(
            MAX_TIME_RATIO * short_seconds, TIMEOUT_SECONDS
        ):
            return False
    return True


@cache
def collect_patterns():
    """Return each module-level pattern by name, with the most expensive method that the package calls on it."""
    source_by_path = {path: path.read_text("utf-8") for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))}
    method_by_name = {}
    for path, source in source_by_path.items():
        if not re.search(r"\b(?:re|regex)\.compile\(", source):
            continue
        module_name = ".".join(path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts)
        module = importlib.import_module(module_name)
        assignments = (node for node in ast.parse(source).body if isinstance(node, ast.Assign))
        for name in (target.id for node in assignments for target in node.targets if isinstance(target, ast.Name)):
            pattern = getattr(module, name)
            if isinstance(pattern, re.Pattern | regex.Pattern):
                uses = set(re.findall(rf"\b{name}\b(?! =)(\.\w+)?", source))
                is_anchored = name.startswith("_") and uses <= {".match", ".fullmatch"}
                method = pattern.fullmatch if is_anchored else pattern.findall
                method_by_name[f"{module_name}.{name}"] = pattern, method
    return method_by_name


def list_tokens(pattern):
    """Return the literal words and characters of `pattern`, which let an input reach its later parts."""
    source = re.sub(r"\\u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), pattern.pattern)
    source = re.sub(r"\(\?P[<=]\w+|\\p\{\w+\}|\\[bdDsSwWn]", " ", source)
    return sorted(set(re.findall(r"[A-Za-z]+|\d+|[^\s\w\ud800-\udfff]", source)))


def generate_input(rng, tokens):
    def join_tokens(min_count, max_count):
        return "".join(
            rng.choice(rng.choice([tokens, COMMON_TOKENS])) for _ in range(rng.randint(min_count, max_count))
        )

    return join_tokens(0, 3), join_tokens(1, rng.choice([1, 2, 4])), join_tokens(0, 2)


def fuzz_patterns(seed, input_count):
    """Yield the name of each pattern that is superlinear, with such an input."""
    for name, (pattern, method) in collect_patterns().items():
        rng, tokens = random.Random(f"{seed} {name}"), list_tokens(pattern) or COMMON_TOKENS
        inputs = (generate_input(rng, tokens) for _ in range(input_count))
        if slow_input := next((parts for parts in inputs if is_superlinear(method, *parts)), None):
            yield name, slow_input


def _list_all_tokens():
    return sorted(
        {token for pattern, _ in collect_patterns().values() for token in list_tokens(pattern) if len(token) < 3}
    )


def fuzz_extraction(seed, input_count):
    """Yield the inputs on which normalization, segmentation or tagging is superlinear."""
    rng, tokens, extractor = random.Random(seed), _list_all_tokens(), KeyphraseExtractor()
    with warnings.catch_warnings(action="ignore"):
        extractor.extract("Load the lexicon and the dic-\ntionary.")
        inputs = (generate_input(rng, tokens) for _ in range(input_count))
        yield from (parts for parts in inputs if is_superlinear(extractor.extract, *parts))


def _write_and_read(path, text):
    path.write_text(text, "utf-8")
    with suppress(InputError):
        list(read_documents(path))


def fuzz_readers(seed, input_count):
    """Yield the file name and the input wherever a reader is superlinear."""
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        for file_name, content in FILE_TEMPLATE_BY_NAME.items():
            read_file = partial(_write_and_read, Path(directory, file_name))
            read_file(content)
            tokens = re.findall(r"\w+|\W", content)
            for _ in range(input_count):
                prefix, unit, suffix = generate_input(rng, tokens)
                offset = rng.randrange(len(content))
                if rng.random() < 0.3:
                    prefix, unit, suffix = "", content[offset : offset + rng.randint(1, 40)], ""
                parts = content[:offset] + prefix, unit, suffix + content[offset:]
                if is_superlinear(read_file, *parts):
                    yield file_name, parts


if __name__ == "__main__":
    for fuzz in (fuzz_patterns, fuzz_extraction, fuzz_readers):
        for finding in fuzz(int(sys.argv[1]), int(sys.argv[2])):
            print(finding, flush=True)
