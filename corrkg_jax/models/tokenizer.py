"""The tokenizer of a BART or a BERT."""

import json
import re
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import regex
import tokenizers

from corrkg_jax.errors import InputError
from corrkg_jax.models.config import BartConfig, BertConfig, EncoderConfig
from corrkg_jax.storage import read_json

TOKENIZER_CONFIG_FILE = "tokenizer_config.json"

_CAPITAL_LETTER = regex.compile(r"\p{Lu}")
_BART_SPECIAL_TOKENS = ("<s>", "<pad>", "</s>", "<unk>", "<mask>")
_BOUNDARY_TOKEN_COUNT = 2
"""Every sequence has a BOS and an EOS token."""


class EncodedText(NamedTuple):
    token_ids: np.ndarray
    """[token], int32: the BOS token, the text and the EOS token."""
    full_length: int
    """The length of `token_ids` without truncation."""

    @property
    def is_truncated(self) -> bool:
        return self.full_length > len(self.token_ids)


def has_tokenizer(directory: Path) -> bool:
    has_bpe_files = (directory / "vocab.json").exists() and (directory / "merges.txt").exists()
    return has_bpe_files or (directory / "tokenizer.json").exists() or (directory / "vocab.txt").exists()


def load_tokenizer_backend(directory: Path) -> tokenizers.Tokenizer:
    """Read tokenizer.json, or else vocab.txt, or else vocab.json and merges.txt. Raise `InputError` if that fails."""
    if not has_tokenizer(directory):
        raise InputError(
            f"{directory} has no tokenizer: it needs tokenizer.json, or vocab.txt, or vocab.json and merges.txt."
        )
    try:
        if (path := directory / "tokenizer.json").exists():
            return tokenizers.Tokenizer.from_file(str(path))
        if (path := directory / "vocab.txt").exists():
            config_path = directory / TOKENIZER_CONFIG_FILE
            entries = read_json(config_path) if config_path.exists() else {}
            word_piece = tokenizers.BertWordPieceTokenizer(
                str(path), lowercase=entries.get("do_lower_case", True), strip_accents=entries.get("strip_accents")
            )
            return tokenizers.Tokenizer.from_str(word_piece.to_str())
        byte_pair = tokenizers.ByteLevelBPETokenizer(str(directory / "vocab.json"), str(directory / "merges.txt"))
        byte_pair.add_special_tokens(list(_BART_SPECIAL_TOKENS))
        return tokenizers.Tokenizer.from_str(byte_pair.to_str())
    except Exception as error:  # The tokenizers library raises no narrower type.
        raise InputError(f"The tokenizer in {directory} is damaged: {error}.") from error


def _unmark_separator_tokens(backend: tokenizers.Tokenizer, separators: Sequence[str]) -> tokenizers.Tokenizer:
    """Return a copy of `backend` in which the tokens in `separators` are not special, or `backend` if none is."""
    special_tokens = (token.content for token in backend.get_added_tokens_decoder().values() if token.special)
    separator_tokens = {token for token in special_tokens if any(token in separator for separator in separators)}
    if not separator_tokens:
        return backend
    entries = json.loads(backend.to_str())
    for token in entries["added_tokens"]:
        token["special"] &= token["content"] not in separator_tokens
    return tokenizers.Tokenizer.from_str(json.dumps(entries))


def _find_tokens_with_capitals(text: str, token_offsets: np.ndarray) -> np.ndarray:
    """Return whether each token, given by its start and end in `token_offsets` [token, 2], has a capital letter."""
    capital_offsets = np.array([match.start() for match in _CAPITAL_LETTER.finditer(text)], int)
    counts_before, counts_through = capital_offsets.searchsorted(token_offsets.T)
    return counts_through > counts_before


class Tokenizer:
    """Converts between text and token ids. It needs no JAX, and can be pickled.

    A special token inside a text, such as `</s>` or `[SEP]`, is encoded as ordinary characters.

    Args:
        directory: A directory with tokenizer.json, or with vocab.txt, or with vocab.json and merges.txt.
        config: The model's config, which gives the ids of the BOS, EOS and padding tokens.
        separators: The separators of the model's text format. A special token in one of them stays one token.

    Raises:
        InputError: If the files are missing or damaged.
    """

    def __init__(self, directory: Path, config: EncoderConfig, separators: tuple[str, ...] = ()) -> None:
        self.directory = directory
        self.config = config
        self._separators = separators
        self._original_backend = load_tokenizer_backend(directory)
        self._backend = _unmark_separator_tokens(self._original_backend, separators)
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True
        self._capital_offset = config.vocab_size if isinstance(config, BertConfig) and config.marks_capitals else 0
        self.mask_token_id = self.get_token_id("<mask>" if isinstance(config, BartConfig) else "[MASK]")

    @staticmethod
    def from_pretrained(name: str | Path = "default") -> "Tokenizer":
        """Load the tokenizer of a BART, a LoRA adapter or a BERT.

        Args:
            name: A directory, a Hugging Face hub name, or "default" for the bundled model.

        Returns:
            The tokenizer.

        Raises:
            InputError: If the model cannot be found, or its config or tokenizer is invalid.
        """
        from corrkg_jax.models.checkpoint.metadata import load_model_description  # It imports this module.

        return load_model_description(name).tokenizer

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_cached_tokenizer, (self.directory, self.config, self._separators)

    def _add_boundary_tokens(self, token_ids: list[int], max_tokens: int | None) -> EncodedText:
        if max_tokens is not None and max_tokens < _BOUNDARY_TOKEN_COUNT:
            raise ValueError(f"max_tokens is {max_tokens}; expected at least 2, for the BOS and EOS tokens.")
        kept_ids = token_ids if max_tokens is None else token_ids[: max_tokens - _BOUNDARY_TOKEN_COUNT]
        sequence = np.array([self.config.bos_token_id, *kept_ids, self.config.eos_token_id], np.int32)
        return EncodedText(sequence, len(token_ids) + _BOUNDARY_TOKEN_COUNT)

    def encode(self, texts: Sequence[str], max_tokens: int | None = None) -> list[EncodedText]:
        """Tokenize `texts`.

        Args:
            texts: The texts.
            max_tokens: The length at which a sequence is truncated, including BOS and EOS. None means no limit.

        Returns:
            For each text, its token ids and its length before truncation.

        Raises:
            TypeError: If `texts` is one string.
            ValueError: If `max_tokens` is less than 2.
        """
        if isinstance(texts, str):
            raise TypeError("texts is a str; expected a list of str.")
        if self._capital_offset:
            return [self.encode_with_offsets(text, max_tokens)[0] for text in texts]
        encodings = self._backend.encode_batch_fast(list(texts), add_special_tokens=False)
        return [self._add_boundary_tokens(encoding.ids, max_tokens) for encoding in encodings]

    def encode_with_offsets(self, text: str, max_tokens: int | None = None) -> tuple[EncodedText, np.ndarray]:
        """Tokenize one text, and locate its tokens.

        Args:
            text: The text.
            max_tokens: See `encode`.

        Returns:
            The encoded text, and the start and end offset in `text` of each token between BOS and EOS, [token - 2, 2].
        """
        encoding = self._backend.encode(text, add_special_tokens=False)
        encoded = self._add_boundary_tokens(encoding.ids, max_tokens)
        offsets = np.fromiter(chain.from_iterable(encoding.offsets), int).reshape(-1, 2)
        offsets = offsets[: len(encoded.token_ids) - _BOUNDARY_TOKEN_COUNT]
        if self._capital_offset:
            encoded.token_ids[1:-1] += self._capital_offset * _find_tokens_with_capitals(text, offsets)
        return encoded, offsets

    def encode_padded(self, texts: Sequence[str], max_tokens: int) -> tuple[np.ndarray, np.ndarray]:
        """Tokenize `texts` into a batch of fixed shape, as `Bart` takes it.

        Args:
            texts: The texts.
            max_tokens: The length to which every sequence is truncated or right-padded.

        Returns:
            The token ids, and a boolean mask that is false for padding, each [text, max_tokens].
        """
        encoded_texts = self.encode(texts, max_tokens)
        token_ids = np.full((len(encoded_texts), max_tokens), self.config.pad_token_id, np.int32)
        mask = np.zeros(token_ids.shape, bool)
        for row_index, encoded in enumerate(encoded_texts):
            token_ids[row_index, : len(encoded.token_ids)] = encoded.token_ids
            mask[row_index, : len(encoded.token_ids)] = True
        return token_ids, mask

    def decode(self, sequences: Sequence[Sequence[int]]) -> list[str]:
        """Convert token ids to text.

        Args:
            sequences: A list of token ids for each text.

        Returns:
            The texts without special tokens. One that is a separator is kept, except for BOS and EOS at either end.
        """
        texts = self._backend.decode_batch(list(map(self._remove_capital_marks, sequences)), skip_special_tokens=True)
        if self._backend is self._original_backend:
            return texts
        boundary_tokens = self.decode_tokens([self.config.bos_token_id, self.config.eos_token_id])
        boundary_pattern = "(?:{})+".format("|".join(map(re.escape, boundary_tokens)))
        return [re.sub(f"^{boundary_pattern}|{boundary_pattern}$", "", text) for text in texts]

    def decode_tokens(self, token_ids: Sequence[int]) -> list[str]:
        """Return a label for each of `token_ids`, special tokens included. A partial character is a middle dot."""
        texts = self._backend.decode_batch(
            [[token_id] for token_id in self._remove_capital_marks(token_ids)], skip_special_tokens=False
        )
        return [text.strip().replace("\ufffd", "\u00b7") for text in texts]

    def _remove_capital_marks(self, token_ids: Sequence[int]) -> Sequence[int]:
        return [token_id % self._capital_offset for token_id in token_ids] if self._capital_offset else token_ids

    @property
    def is_uncased(self) -> bool:
        """Whether the vocabulary does not distinguish letter case."""
        return self._backend.encode("A").ids == self._backend.encode("a").ids

    def with_config(self, config: EncoderConfig) -> "Tokenizer":
        """Return the tokenizer with the same files for a model with `config`."""
        return Tokenizer(self.directory, config, self._separators)

    def get_token_id(self, token: str) -> int | None:
        """Return the id of the vocabulary entry `token`, or None if there is none."""
        return self._backend.token_to_id(token)

    def serialize(self) -> str:
        """Return a string that determines the token ids of every text, for use in cache keys."""
        return f"{self.config.bos_token_id} {self.config.eos_token_id} {self._capital_offset} {self._backend.to_str()}"

    def save(self, directory: Path) -> None:
        """Write tokenizer.json into `directory`."""
        self._original_backend.save(str(directory / "tokenizer.json"))


@cache
def _load_cached_tokenizer(directory: Path, config: EncoderConfig, separators: tuple[str, ...]) -> Tokenizer:
    """Unpickle a tokenizer. A worker process reads the files once, however many tasks it receives."""
    return Tokenizer(directory, config, separators)
