"""Serializes predictions and terms as JSON. The keys are a stored format, which `io.saved_predictions` reads."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

from corrkg_jax.io.records import OutputRecord
from corrkg_jax.types import Keyphrase, Prediction, Term


def serialize_phrase(phrase: Keyphrase | Term) -> OutputRecord:
    """Return the fields of `phrase`, without `uri` if that is None."""
    return {name: value for name, value in vars(phrase).items() if value is not None}


def serialize_prediction(prediction: Prediction, *, include_hypotheses: bool = False) -> OutputRecord:
    record: OutputRecord = {"id": prediction.id, "keyphrases": list(map(serialize_phrase, prediction.keyphrases))}
    if prediction.warnings:
        record["warnings"] = prediction.warnings
    if include_hypotheses:
        record["hypotheses"] = prediction.hypotheses
        if truncated_indices := [index for index, beam in enumerate(prediction.beams) if beam.is_truncated]:
            record["cut_off"] = truncated_indices
        beam_count_by_window = Counter(beam.window_index for beam in prediction.beams)
        if len(beam_count_by_window) > 1:
            record["windows"] = list(beam_count_by_window.values())
        if prediction.evidence:
            record["evidence"] = prediction.evidence._asdict()
    return record


def format_json_line(record: OutputRecord) -> str:
    return json.dumps(record, ensure_ascii=False) + "\n"


def format_json_array(records: Iterable[OutputRecord]) -> Iterator[str]:
    """Yield the chunks of a JSON array with one record per line."""
    yield "["
    for index, record in enumerate(records):
        yield (",\n" if index else "\n") + json.dumps(record, ensure_ascii=False)
    yield "\n]\n"
