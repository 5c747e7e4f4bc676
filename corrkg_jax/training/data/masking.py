"""Phrase masking (KPDrop, Ray Chowdhury et al., 2022): masking a present phrase turns it into an absent one."""

from typing import NamedTuple

import numpy as np

from corrkg_jax.models.span_columns import FIRST_TOKEN, LAST_TOKEN, PHRASE_INDEX
from corrkg_jax.training.config import MaskingSettings
from corrkg_jax.training.data.encoding import ExampleEncoder
from corrkg_jax.training.data.example import Example


def _remap_spans(spans: np.ndarray, is_masked: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Drop the spans that contain a masked token, and renumber the tokens and phrases of the others."""
    masked_counts = is_masked.cumsum()
    spans = spans[masked_counts[spans[:, LAST_TOKEN]] == masked_counts[spans[:, FIRST_TOKEN] - 1]]
    new_positions = is_kept.cumsum() - 1
    spans[:, [FIRST_TOKEN, LAST_TOKEN]] = new_positions[spans[:, [FIRST_TOKEN, LAST_TOKEN]]]
    spans[:, PHRASE_INDEX] = np.unique(spans[:, PHRASE_INDEX], return_inverse=True)[1]
    return spans


class PhraseMasker(NamedTuple):
    settings: MaskingSettings
    encoder: ExampleEncoder

    def mask_example(self, example: Example, rng: np.random.Generator) -> Example:
        """Replace each mention of randomly selected phrases with one `<mask>`, and update the target and the spans."""
        if rng.random() >= self.settings.documents or not len(example.mentions):
            return example
        phrase_indices = example.mentions[:, 0]
        is_selected = rng.random(phrase_indices.max() + 1) < self.settings.phrases
        is_masked = np.zeros(len(example.source_ids), bool)
        for _, start, end in example.mentions[is_selected[phrase_indices]]:
            is_masked[start:end] = True
        is_kept = ~(is_masked & np.roll(is_masked, 1))  # Consecutive masked tokens collapse into one.
        source_ids = np.where(is_masked, self.encoder.tokenizer.mask_token_id or 0, example.source_ids)[is_kept]
        return Example(
            source_ids=source_ids.astype(np.int32),
            target_ids=self._reorder_target(example, is_masked),
            mentions=example.mentions[:0],
            spans=_remap_spans(example.spans, is_masked, is_kept),
        )

    def _reorder_target(self, example: Example, is_masked: np.ndarray) -> np.ndarray:
        """Order the phrases by their first unmasked mention, followed by those that have none."""
        # Masking "neural network" also removes a mention of "deep neural network".
        first_positions: dict[int, int] = {}
        for phrase_index, start, end in example.mentions.tolist():
            if not is_masked[start:end].any():
                first_positions.setdefault(phrase_index, start)
        tokenizer, text_format = self.encoder.tokenizer, self.encoder.text_format
        max_tokens = self.encoder.max_target_tokens
        (text,) = tokenizer.decode([example.target_ids.tolist()])
        phrases = text_format.parse_phrases(text, is_truncated=len(example.target_ids) == max_tokens) or [text.strip()]
        order = sorted(range(len(phrases)), key=lambda index: first_positions.get(index, len(is_masked)))
        (target,) = tokenizer.encode([text_format.format_target([phrases[index] for index in order])], max_tokens)
        return target.token_ids
