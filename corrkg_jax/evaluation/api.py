"""The public evaluation function, for documents and predictions in memory."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

from corrkg_jax.errors import InputError
from corrkg_jax.evaluation.comparison import compare_systems
from corrkg_jax.evaluation.gold import GoldStandard
from corrkg_jax.evaluation.metrics import Averaging
from corrkg_jax.types import Document, Keyphrase, Prediction

DocumentPrediction = Prediction | Iterable[str | Keyphrase]


def evaluate_keyphrases(
    documents: Iterable[Document],
    predictions: Iterable[DocumentPrediction],
    *,
    against: Iterable[DocumentPrediction] | None = None,
    averaging: Averaging = "macro",
    tokenized: bool = False,
    stemmed_gold: bool = False,
    bertscore: bool = False,
) -> dict[str, Any]:
    """Score predicted keyphrases against the documents' gold keyphrases, as `corrkg evaluate --json` does.

    Phrases are compared by their Porter stems, under the protocol of Chan et al. (2019; section 4.3 of the paper).

    Args:
        documents: Documents with `keyphrases`. An empty tuple means that a document has no gold phrases.
        predictions: One entry for each document, in the same order: a list of strings or `Keyphrase`s, best first, or a
            `Prediction` with the document's id.
        against: A baseline's predictions, in the same form, to compare by a paired bootstrap.
        averaging: "macro" (the paper's), "skip-empty", "mean-f1" or "micro".
        tokenized: Whether the texts and phrases are already tokenized, and are to be split only at whitespace.
        stemmed_gold: Whether the gold phrases are already stemmed, as in the tokenized SemEval files.
        bertscore: Whether to compute the BERTScore between each text and its phrases. This downloads BERT once.

    Returns:
        `{"present": {...}, "absent": {...}, "all": {...}, "documents": N}`. Each kind has "precision@5", "recall@5",
        "f1@5", "precision@m", "recall@m" and "f1@m" as fractions, and the mean "predicted_count" and "gold_count".
        `against` adds the keys "against" and "bootstrap", and `bertscore` adds "bertscore".

    Raises:
        InputError: If there are no documents, a document is unlabelled, the predictions differ from the documents in
            number or in ids, or an argument has the wrong type.
    """
    if averaging not in get_args(Averaging):
        raise InputError(f"averaging should be one of {', '.join(get_args(Averaging))}, not {averaging!r}.")
    labelled_documents = _validate_documents(documents)
    system = [_collect_phrase_lists(predictions, labelled_documents, "predictions")]
    baseline = [] if against is None else [_collect_phrase_lists(against, labelled_documents, "against")]
    gold = GoldStandard(labelled_documents, "documents", is_tokenized=tokenized, is_stemmed=stemmed_gold)
    return compare_systems(gold, system, baseline, averaging, bertscore)


def _convert_to_list(values: object, parameter_name: str, element_description: str) -> list[Any]:
    """Return `values` as a list. Strings, mappings and data frames are rejected, as they iterate over other items."""
    if isinstance(values, str | bytes | Mapping) or hasattr(values, "columns") or not isinstance(values, Iterable):
        raise InputError(f"{parameter_name} should be a list of {element_description}, not {type(values).__name__}.")
    return list(values)


def _validate_documents(documents: Iterable[Document]) -> list[Document]:
    document_list = _convert_to_list(documents, "documents", "Documents")
    if not document_list:
        raise InputError("documents is empty, so there is nothing to evaluate.")
    for index, document in enumerate(document_list):
        if not isinstance(document, Document):
            raise InputError(f"documents[{index}] should be a Document with keyphrases, not {type(document).__name__}.")
        if document.keyphrases is None:
            raise InputError(
                f"documents[{index}] (id {document.id!r}) is unlabelled: its keyphrases are None. "
                "Set keyphrases=() if it has no gold phrases."
            )
        if isinstance(document.keyphrases, str):
            raise InputError(f"documents[{index}].keyphrases should be a tuple of strings, not str.")
    return document_list


def _collect_phrase_lists(
    predictions: Iterable[DocumentPrediction], documents: list[Document], parameter_name: str
) -> list[list[str]]:
    prediction_list = _convert_to_list(predictions, parameter_name, "phrase lists or Predictions")
    if len(prediction_list) != len(documents):
        raise InputError(
            f"{parameter_name} has length {len(prediction_list)}, but documents has length {len(documents)}. "
            "Pass one list of phrases for each document."
        )
    return [
        _collect_phrase_texts(prediction, document, f"{parameter_name}[{index}]")
        for index, (prediction, document) in enumerate(zip(prediction_list, documents, strict=True))
    ]


def _collect_phrase_texts(prediction: DocumentPrediction, document: Document, parameter_name: str) -> list[str]:
    if isinstance(prediction, Prediction):
        if prediction.id != document.id:
            raise InputError(
                f"{parameter_name} has id {prediction.id!r}, but its document has id {document.id!r}. "
                "Put them in the same order, or pass each prediction's keyphrases to match by position."
            )
        prediction = prediction.keyphrases
    texts = []
    for index, phrase in enumerate(_convert_to_list(prediction, parameter_name, "phrases")):
        if not isinstance(phrase, str | Keyphrase):
            raise InputError(f"{parameter_name}[{index}] should be a str or a Keyphrase, not {type(phrase).__name__}.")
        texts.append(phrase if isinstance(phrase, str) else phrase.text)
    return texts
