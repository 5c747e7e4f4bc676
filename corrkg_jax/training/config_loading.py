"""Building a `TrainingConfig` from a YAML file or a mapping, and from overrides with dotted keys."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from corrkg_jax.errors import InputError
from corrkg_jax.settings import SettingsSection
from corrkg_jax.training.config import TrainingConfig
from corrkg_jax.training.inputs import DataInput

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | TrainingConfig

_BUNDLED_DIRECTORIES = (("configs",), ("examples",))


class _UniqueKeyLoader(yaml.SafeLoader):
    """Rejects duplicate keys. PyYAML would keep only the last one, and silently drop an entire section."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen_keys = []
        for key, _ in node.value:
            if key.value in seen_keys:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value} is repeated", problem_mark=key.start_mark)
            seen_keys.append(key.value)
        return super().construct_mapping(node, deep)


def _parse_yaml(text: str | bytes, origin: object) -> Any:
    try:
        return yaml.load(text, _UniqueKeyLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        location = f"{origin}, line {mark.line + 1}," if mark else origin
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(f"{location} is not valid YAML: {cause}.") from error


def _resolve_bundled_file(name: str) -> str:
    """Return the installed copy of a missing file under configs/ or examples/, or else `name`."""
    if Path(name).parts[:1] not in _BUNDLED_DIRECTORIES or Path(name).exists():
        return name
    package_directory = Path(__file__).parents[1]
    is_installed = (package_directory / "configs").is_dir()
    bundled_path = (package_directory if is_installed else package_directory.parent) / name
    return str(bundled_path) if bundled_path.is_file() else name


def read_yaml(path: Path) -> Any:
    """Parse the config file `path`. A name without a suffix, such as `paper`, means configs/paper.yaml."""
    name = str(path) if path.is_file() or path.suffix else str(Path("configs") / f"{path}.yaml")
    resolved_path = Path(_resolve_bundled_file(name))
    if not resolved_path.is_file():
        raise InputError(f"There is no config file {path}.")
    return _parse_yaml(resolved_path.read_bytes(), path)


def parse_overrides(arguments: Iterable[str]) -> dict[str, Any]:
    """Convert command-line `section.key=value` arguments to a mapping. Each value is parsed as YAML."""
    overrides: dict[str, Any] = {}
    for argument in arguments:
        key, separator, value = argument.partition("=")
        if not separator:
            raise InputError(f"{argument!r} should have the form section.key=value.")
        overrides.pop(key.strip(), None)  # A repeated key is applied at its last position.
        overrides[key.strip()] = _parse_yaml(value, argument)
    return overrides


def _apply_overrides(entries: dict[str, Any], overrides: Mapping[str, Any]) -> None:
    """Set each dotted key in `entries`. Sections are copied before a write, because they may be the caller's."""
    for dotted_key, value in overrides.items():
        *section_names, name = str(dotted_key).split(".")
        section = entries
        for section_name in section_names:
            subsection = section.get(section_name)
            section[section_name] = dict(subsection) if isinstance(subsection, Mapping | SettingsSection) else {}
            section = section[section_name]
        section[name] = value


def _read_entries(source: ConfigSource) -> dict[str, Any]:
    if isinstance(source, Mapping | TrainingConfig):
        entries: dict[str, Any] = {}
        _apply_overrides(entries, dict(source))
        return entries
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"config should be a bundled name, a path or a mapping, not {type(source).__name__}.")
    content = read_yaml(Path(source)) or {}
    if not isinstance(content, dict):
        raise InputError(f"{source} should hold `key: value` lines.")
    return {str(key): value for key, value in content.items()}


def _resolve_data_input(data_input: DataInput, split: str) -> DataInput:
    """Resolve a bundled file, and check that a local file exists. Patterns and hub names are checked when read."""
    if not isinstance(data_input, str):
        return data_input
    name = _resolve_bundled_file(data_input)
    # Unlike Path.exists, os.path.exists does not raise for a long text that was passed in place of a file name.
    if not (name.startswith("hf://") or "*" in name or os.path.exists(os.path.expanduser(name))):  # noqa: PTH110, PTH111
        raise InputError(f"data.{split} names {name}, but there is no such file.")
    return name


def load_config(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> TrainingConfig:
    """Read `source`, apply `overrides`, validate the settings and check that the data files exist."""
    if not isinstance(overrides, Mapping | None):
        raise InputError(
            f'overrides should be a mapping such as {{"train.epochs": 2}}, not {type(overrides).__name__}.'
        )
    entries = _read_entries(source)
    _apply_overrides(entries, overrides or {})
    try:
        config = TrainingConfig(**entries)
    except InputError as error:
        if isinstance(source, Mapping | TrainingConfig):
            raise
        raise InputError(f"{source}: {error}") from error
    resolved_inputs = {
        split: [_resolve_data_input(data_input, split) for data_input in inputs]
        for split, inputs in config.data.inputs_by_split.items()
    }
    return config.model_copy(update={"data": config.data.model_copy(update=resolved_inputs)})
