"""Validation of settings, whether they come from Python, the command line, a config or a stored file.

Each group of settings is a pydantic model. Its fields are the keyword arguments in Python and the options of the
command, whose help text is the field's docstring. A validation error becomes an `InputError` that names the setting.
"""

import difflib
from collections.abc import Collection
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator

from corrkg_jax.errors import InputError

DataT = TypeVar("DataT")

_MAX_REPORTED_ERRORS = 5
_MAX_VALUE_CHARACTERS = 80


class SettingsSection(BaseModel):
    """An immutable group of settings nested in another. Unknown names are rejected."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _replace_none_with_defaults(cls, value: Any) -> Any:
        return {} if value is None else value


def _convert_to_builtin(value: Any) -> Any:
    """Convert NumPy scalars and arrays, and pandas series, to Python numbers and lists."""
    return value.tolist() if hasattr(value, "tolist") else value


class Settings(SettingsSection):
    """A top-level group of settings, whose constructor raises `InputError` for invalid values."""

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**{name: _convert_to_builtin(value) for name, value in values.items()})
        except ValidationError as error:
            raise InputError(_format_errors(error, _list_setting_names(type(self)))) from error

    def with_call_options(self, options: dict[str, Any], allowed_names: Collection[str]) -> Self:
        """Return a copy updated with one call's `options`, whose keys must be in `allowed_names`."""
        explicit_values = {name: getattr(self, name) for name in self.model_fields_set}
        updated = type(self)(**explicit_values | options)
        if disallowed_names := [name for name in options if name not in allowed_names]:
            raise InputError(f"{disallowed_names[0]} can't be set for one call. These can: {', '.join(allowed_names)}.")
        return updated


def validate_entries(data_type: type[DataT], entries: dict[str, Any], origin: object) -> DataT:
    """Build the dataclass `data_type` from `entries`, or raise an `InputError` that names `origin` and the fields."""
    try:
        return TypeAdapter(data_type).validate_python(entries)
    except ValidationError as error:
        raise InputError(f"{origin} can't be used. {_format_errors(error, [])}") from error


def _list_setting_names(section: type[BaseModel], prefix: str = "") -> list[str]:
    """Return the dotted names of all fields of `section` and of its nested sections."""
    names = []
    for name, field in section.model_fields.items():
        names.append(prefix + name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, SettingsSection):
            names += _list_setting_names(field.annotation, f"{prefix}{name}.")
    return names


def _format_errors(error: ValidationError, setting_names: list[str]) -> str:
    return " ".join(_format_error(details, setting_names) for details in error.errors()[:_MAX_REPORTED_ERRORS])


def _format_error(details: Any, setting_names: list[str]) -> str:
    name = ".".join(map(str, details["loc"]))
    value = repr(details["input"])[:_MAX_VALUE_CHARACTERS]
    match details["type"]:
        case "extra_forbidden":
            similar_names = difflib.get_close_matches(name.lower(), setting_names, n=1)
            return f"{name} is not a setting." + (f" Did you mean {similar_names[0]}?" if similar_names else "")
        case "missing":
            return f"{name} is missing."
        case "model_type":
            return f"{name} should be a section of `key: value` lines, not {value}."
        case "tuple_type":
            return f"{name} should be a list, not {value}."
        case "value_error":
            return str(details["ctx"]["error"])
    return f"{name} can't be {value}: {details['msg'].lower()}."
