"""Decides which cells of a row that is longer than its header are the extra ones."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate

_LOG_LIKELIHOOD_MARGIN = 4
"""An index for a row's extra cells is plausible if its log-likelihood is within this margin of the maximum."""
_MIN_SHIFT_EVIDENCE = 2
"""An empty extra cell is a trailing delimiter, unless another index gains this much log-likelihood."""
_PSEUDOCOUNT = 0.2


def _classify_cell(cell: str) -> tuple[str, int]:
    """Return the class of the first character ("a" for a letter, "0" for a digit) and the length's bit count."""
    character_class = re.sub(r"\d", "0", re.sub(r"[^\W\d]", "a", cell[:1]))
    return character_class, len(cell).bit_length()


def _move_cells_to_end(cells: list[str], start: int, count: int) -> list[str]:
    return cells[:start] + cells[start + count :] + cells[start : start + count]


class RowAligner:
    """Locates the extra cells of an overlong row, from the cell classes of the rows that have `column_count` cells."""

    def __init__(self, sample_rows: Sequence[list[str]], column_count: int, delimiter: str) -> None:
        regular_rows = (row for row in sample_rows if len(row) == column_count)
        self._class_counts = [Counter(map(_classify_cell, column)) for column in zip(*regular_rows, strict=True)]
        self._delimiter = delimiter
        # If the most common row length exceeds the header's, the header lacks a column, so those rows are pooled.
        ((self._modal_length, _),) = Counter(map(len, sample_rows)).most_common(1)
        modal_rows = (row for row in sample_rows if len(row) == self._modal_length > column_count)
        row_log_likelihoods = map(self._compute_log_likelihoods, modal_rows)
        self._pooled_log_likelihoods = list(map(math.fsum, zip(*row_log_likelihoods, strict=True)))

    def _compute_log_likelihoods(self, cells: list[str]) -> list[float]:
        """Return the log-likelihood, up to a constant, of the extra cells starting at each index from 0 on."""
        column_count = len(self._class_counts)
        cell_classes = list(map(_classify_cell, cells))
        left_aligned, right_aligned = (
            [
                math.log(counts[cell_class] + _PSEUDOCOUNT)
                for counts, cell_class in zip(self._class_counts, cell_classes[shift:], strict=False)
            ]
            for shift in (0, len(cells) - column_count)
        )
        differences = (left - right for left, right in zip(left_aligned, right_aligned, strict=True))
        return list(accumulate(differences, initial=0.0))

    def has_trailing_extra_cells(self, cells: list[str]) -> bool:
        """Return True unless the extra cells of `cells` fit better somewhere other than at the end."""
        log_likelihoods = self._compute_log_likelihoods(cells)
        return log_likelihoods[-1] > max(log_likelihoods) - _MIN_SHIFT_EVIDENCE

    def align_row(self, cells: list[str], used_columns: Collection[int]) -> list[str] | None:
        """Return `cells` with the extra ones moved to the end, or None if the values of `used_columns` are ambiguous.

        They are also ambiguous if an extra cell may be adjacent to a used column, because it may be part of its text.
        """
        if not self._class_counts:
            return None
        extra_count = len(cells) - len(self._class_counts)
        has_quoted_cell = any(self._delimiter in cell for cell in cells)
        if has_quoted_cell and len(cells) == self._modal_length:
            log_likelihoods = self._pooled_log_likelihoods
        else:
            log_likelihoods = self._compute_log_likelihoods(cells)
        maximum = max(log_likelihoods)
        used_values = set()
        for index, log_likelihood in enumerate(log_likelihoods):
            if log_likelihood > maximum - _LOG_LIKELIHOOD_MARGIN:
                is_adjacent = index in used_columns or index - 1 in used_columns
                if is_adjacent and any(cells[index : index + extra_count]):
                    return None
                aligned_cells = _move_cells_to_end(cells, index, extra_count)
                used_values.add(tuple(aligned_cells[column] for column in used_columns))
        if len(used_values) > 1:
            return None
        return _move_cells_to_end(cells, log_likelihoods.index(maximum), extra_count)
