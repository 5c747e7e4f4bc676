"""The command-line options that several commands share, and their conversion to settings and inputs."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

from corrkg_jax.errors import InputError
from corrkg_jax.ranking.settings import SEARCH_SETTING_NAMES, DecodeSettings, PhraseSettings
from corrkg_jax.settings import Settings

if TYPE_CHECKING:
    from corrkg_jax.io.records import InputEntry, InputName, ReadOptions

_COLUMN_ROLES = ("id", "title", "abstract", "keyphrases")
_METAVAR_BY_TYPE = {int: "N", float: "X", Path: "FILE"}


def _get_option_type(annotation: Any) -> Any:
    """Return the first concrete type or `Literal` in a field's annotation, looking inside unions and `Annotated`."""
    while get_origin(annotation) not in (None, Literal):
        annotation = get_args(annotation)[0]
    return annotation


def add_setting_options(group: Any, settings_type: type[Settings], *names: str, **metavars: str) -> None:
    """Add an option for each field in `names` and `metavars`, with the field's type, choices and docstring."""
    for name in (*names, *metavars):
        field = settings_type.model_fields[name]
        flag = f"--{name.replace('_', '-')}"
        option_type = _get_option_type(field.annotation)
        help_text = field.description or ""
        if option_type is bool:
            group.add_argument(flag, action="store_true", default=None, help=help_text)
            continue
        if field.default is not None:
            help_text += f" Default: {field.default}."
        if get_origin(option_type) is Literal:
            group.add_argument(flag, choices=get_args(option_type), help=help_text)
        else:
            metavar = metavars.get(name) or _METAVAR_BY_TYPE[option_type]
            group.add_argument(flag, type=option_type, metavar=metavar, help=help_text)


def add_read_options(parser: argparse.ArgumentParser, labelled: bool = False) -> None:
    group = parser.add_argument_group("input format")
    group.add_argument("--format", metavar="EXTENSION", help="override the files' format; `lines` is one text per line")
    group.add_argument("--encoding", metavar="NAME", help="the text encoding, if not UTF-8, UTF-16 or Windows-1252")
    group.add_argument("--sheet", metavar="NAME", help="the worksheet to read from a workbook")
    for role in _COLUMN_ROLES if labelled else _COLUMN_ROLES[:-1]:
        aliases = ["--text-column"] if role == "abstract" else []
        group.add_argument(f"--{role}-column", *aliases, metavar="NAME", help=f"the {role} column, if not detected")


def add_input_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="files or directories; - is standard input")
    parser.add_argument("--text", action="append", default=[], help="an input text; may be repeated")
    add_read_options(parser)


def add_table_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--table", action="store_true", help="print tables even if standard output is not a terminal")


def add_output_options(parser: argparse.ArgumentParser) -> None:
    help_text = "a .jsonl, .csv, .tsv, .xlsx, .ris or .bib file, or .txt for one line of phrases per document"
    parser.add_argument("--output", type=Path, metavar="FILE", help=help_text)
    add_table_option(parser)


def add_phrase_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("phrases")
    exclude_help = f"{PhraseSettings.model_fields['exclude'].description} May be repeated."
    stop_words_help = PhraseSettings.model_fields["stop_words"].description
    add_setting_options(group, PhraseSettings, top="K")
    group.add_argument("--exclude", action="append", metavar="PHRASE", help=exclude_help)
    group.add_argument("--exclude-file", type=Path, metavar="FILE", help="Phrases to exclude, one per line.")
    group.add_argument("--stop-words", dest="stop_words_file", type=Path, metavar="FILE", help=stop_words_help)
    add_setting_options(group, PhraseSettings, "vocabulary", "vocabulary_only", vocabulary_language="CODE")


def add_search_options(parser: argparse.ArgumentParser, *extra_names: str) -> None:
    group = parser.add_argument_group("model and beam search")
    model_help = "A fine-tuned BART model or adapter. Default: the bundled model."
    group.add_argument("--model", default="default", metavar="NAME_OR_DIR", help=model_help)
    add_setting_options(group, DecodeSettings, *SEARCH_SETTING_NAMES, "max_source_tokens", *extra_names)


def add_voting_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("voting")
    add_setting_options(group, DecodeSettings, "present_only", "present_votes", "absent_votes", "selection", "paper")


def build_read_options(options: argparse.Namespace) -> "ReadOptions":
    from corrkg_jax.io.records import ReadOptions

    columns = {role: name for role in _COLUMN_ROLES if (name := getattr(options, f"{role}_column", None))}
    extension = options.format and options.format.lower().lstrip(".")
    return ReadOptions(options.encoding, columns, extension, options.sheet)


def read_input_entries(options: argparse.Namespace) -> Iterator["InputEntry"]:
    """Yield the entries of the input files, then those of `--text`. With neither, standard input is read."""
    from corrkg_jax.io.readers import read_entries
    from corrkg_jax.io.records import InputEntry
    from corrkg_jax.types import Document

    input_names = options.inputs
    if not (input_names or options.text):
        if sys.stdin.isatty():
            raise InputError("There is no input: name a file, or pass --text.")
        input_names = ["-"]
    document_count = 0
    for entry in read_entries(input_names, build_read_options(options)):
        document_count += 1
        yield entry
    for position, text in enumerate(options.text, document_count + 1):
        yield InputEntry(Document(str(position), text))


def list_protected_inputs(options: argparse.Namespace) -> list["InputName"]:
    """Return the inputs that the output must not overwrite, including a file redirected to standard input."""
    input_names = list(options.inputs)
    for option_name in ("exclude_file", "stop_words_file", "vocabulary", "reuse", "load"):
        if path := getattr(options, option_name, None):
            input_names.append(path)
    may_read_standard_input = not options.text or "-" in options.inputs
    if may_read_standard_input and (standard_input_path := Path("/dev/stdin")).is_file():
        input_names.append(standard_input_path)
    return input_names


def _read_word_list(path: Path) -> list[str]:
    from corrkg_jax.io.keyword_lists import split_keyword_list
    from corrkg_jax.io.streams import read_lines

    return [word for line in read_lines(path) if not line.startswith("#") for word in split_keyword_list(line)]


def collect_setting_values(options: argparse.Namespace, settings_type: type[Settings]) -> dict[str, Any]:
    """Return the fields of `settings_type` that the command line sets, with word list files loaded."""
    values = {name: getattr(options, name, None) for name in settings_type.model_fields}
    for name in ("exclude", "stop_words"):
        if path := getattr(options, f"{name}_file", None):
            values[name] = [*(values[name] or ()), *_read_word_list(path)]
    return {name: value for name, value in values.items() if value is not None}
