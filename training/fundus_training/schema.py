"""What options and recipe files are checked with, and how a mistake in them is put into words."""

import difflib
from collections.abc import Collection, Mapping
from typing import Any, TypeVar, get_args, get_origin

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from fundus_runtime.errors import RunError

Checked = TypeVar("Checked", bound="Schema")


class Schema(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", populate_by_name=True)

    @classmethod
    def checked(cls: type[Checked], values: Mapping[str, Any], where: str = "") -> Checked:
        """None stands for a key's default. `where` names the table in an error."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as failure:
            error = failure.errors()[0]
        key, cause = str(next(iter(error["loc"]), "")), f"{error['msg']}, not {error['input']!r}."
        if error["type"] == "extra_forbidden":
            cause = f"There is no such key. {_advice(key, cls.model_fields)}"
        elif error["type"] == "value_error":
            cause = str(error["ctx"]["error"])
        place = " of ".join(filter(None, (key, where)))
        raise RunError(f"{place}: {cause}" if place else cause)

    def fill_in(self, **values: Any) -> None:
        """For a validator, to fill in what depends on other keys."""
        vars(self).update(values)

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Keys in any letter case, and one value in place of a list."""
        values = {key.lower(): value for key, value in given.items() if value is not None}
        for key, value in values.items():
            hint = cls.model_fields[key].annotation if key in cls.model_fields else None
            if tuple in map(get_origin, (hint, *get_args(hint))):
                values[key] = tuple(value) if isinstance(value, list | tuple) else (value,)
            elif isinstance(value, np.generic):
                values[key] = value.item()
        return values


def choose(name: str, choices: Collection[str], what: str = "choice here") -> str:
    if name.lower() not in choices:
        raise ValueError(f"{name!r} is no {what}. {_advice(name.lower(), choices)}")
    return name.lower()


def one_of(choices: Collection[str]) -> AfterValidator:
    return AfterValidator(lambda name: choose(name, choices))


def _advice(name: str, choices: Collection[str]) -> str:
    near = difflib.get_close_matches(name, list(choices), 1, 0.7)
    return (f"Did you mean {near[0]!r}? " if near else "") + f"The choices are: {', '.join(choices)}."
