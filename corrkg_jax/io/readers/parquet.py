"""Streams the rows of a Parquet file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from corrkg_jax.errors import InputError
from corrkg_jax.io.records import ReadOptions, Record, TableRow
from corrkg_jax.io.streams import check_compression_ratio

_BATCH_ROWS = 64


def _convert_column(column: Any) -> list[Any]:
    """Return a column's values. Those that Python's types cannot hold, such as nanoseconds, become Arrow's text."""
    try:
        return column.to_pylist()
    except (ValueError, OverflowError):
        texts = (column.slice(index, 1).to_string(skip_new_lines=True)[1:-1] for index in range(len(column)))
        return [text if is_valid else None for text, is_valid in zip(texts, column.is_valid().to_pylist(), strict=True)]


def read_parquet(path: Path, _: ReadOptions) -> Iterator[Record]:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            row_groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_compression_ratio(path, path.stat().st_size, sum(group.total_byte_size for group in row_groups))
            header = tuple(file.schema_arrow.names)
            batches = (map(_convert_column, batch.columns) for batch in file.iter_batches(_BATCH_ROWS))
            rows = (cells for columns in batches for cells in zip(*columns, strict=True))
            for row_number, cells in enumerate(rows, 1):
                yield Record(
                    dict(zip(header, cells, strict=True)), f"{path}, row {row_number}", TableRow(header, cells)
                )
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} can't be read as Parquet: {error}") from error
