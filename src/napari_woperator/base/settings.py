"""The base of every settings class: the one place where a default, its range and its help are written."""

from typing import Any, Final, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo

from napari_woperator.base.errors import InputError

ADVANCED: Final = "advanced"
"""Marks a field, as in ``Annotated[int, ADVANCED]``, that widgets fold away."""


class Settings(BaseModel):
    """Frozen, checked options. The docstring under a field is its tooltip and its command-line help."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @classmethod
    def offered(cls) -> dict[str, FieldInfo]:
        """Return the fields that widgets and commands offer: all but those marked ``python_only``."""
        fields = cls.model_fields.items()
        return {name: field for name, field in fields if field.json_schema_extra != {"python_only": True}}

    @classmethod
    def parse(cls, /, **options: Any) -> Self:
        """Build the settings, or raise `InputError` with a sentence on each bad option."""
        try:
            return cls(**options)
        except ValidationError as error:
            sentences: dict[int | str, str] = {}
            for problem in error.errors():
                name = problem["loc"][0] if problem["loc"] else "settings"
                if problem["type"] == "extra_forbidden":
                    sentence = f"There is no setting {name!r}; choose from {', '.join(cls.model_fields)}."
                else:
                    sentence = f"Bad {name}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."
                sentences.setdefault(name, sentence)
            raise InputError(" ".join(sentences.values())) from None
