"""Reads labelled documents, and the prediction files that match them. A mismatched file raises `InputError`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from corrkg_jax.errors import InputError
from corrkg_jax.io.readers import detect_format, find_label_file, read_documents
from corrkg_jax.io.records import InputName, ReadOptions
from corrkg_jax.io.saved_predictions import read_aligned_lines, read_matching_predictions, read_phrase_lines
from corrkg_jax.io.streams import get_suffix
from corrkg_jax.types import Document


@dataclass(frozen=True)
class GoldStandard:
    documents: Sequence[Document]
    input_name: InputName
    """The file that contains the documents' texts, for error messages."""
    is_tokenized: bool = False
    is_stemmed: bool = False

    def read_predictions(self, path: Path) -> list[tuple[str, ...]]:
        """Return the phrases that the file `path` has for each of the documents."""
        return [prediction.phrases for prediction in read_matching_predictions(self.documents, self.input_name, path)]


def _read_aligned_documents(source_path: Path, gold_path: Path) -> list[Document]:
    texts = read_aligned_lines(source_path)
    if not texts:
        raise InputError(f"{source_path} contains no documents.")
    rows = zip(texts, read_phrase_lines(gold_path, source_path, len(texts)), strict=True)
    return [Document(str(line_number), text, keyphrases=phrases) for line_number, (text, phrases) in enumerate(rows, 1)]


def _is_unlabelled_text_file(path: Path, options: ReadOptions) -> bool:
    is_text_file = get_suffix(path) == ".txt" and path.is_file()
    return is_text_file and detect_format(path, options).is_single_document and not find_label_file(path)


def read_gold(
    name: InputName, source_path: Path | None = None, *, is_stemmed: bool = False, options: ReadOptions | None = None
) -> GoldStandard:
    """Read the labelled documents `name`. With `source_path`, both are line-aligned files of tokenized text."""
    if source_path:
        documents = _read_aligned_documents(source_path, Path(name))
        return GoldStandard(documents, source_path, is_tokenized=True, is_stemmed=is_stemmed)
    options = options or ReadOptions()
    if _is_unlabelled_text_file(Path(name), options):
        raise InputError(f"{name} does not contain the documents' texts. Pass the file that does with --source.")
    documents = list(read_documents(name, options, labelled=True, log_summary=True))
    return GoldStandard(documents, name, is_stemmed=is_stemmed)
