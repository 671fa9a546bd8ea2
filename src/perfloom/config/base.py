"""What all parts of the config model share."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, GetJsonSchemaHandler, model_validator

T = TypeVar("T")


class _OrItsItem:
    def __get_pydantic_json_schema__(self, core: Any, handler: GetJsonSchemaHandler) -> Any:
        schema = handler(core)
        return {"anyOf": [schema, schema["items"]]}


# `minimize: time` means the same as `minimize: [time]`.
OneOrMore = Annotated[
    list[T],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
    _OrItsItem(),
]


class Section(BaseModel):
    """A field's docstring is its entry in the schema and in config/README.md."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        # Each job pays for building these, and needs only the outermost.
        defer_build=True,
        # YAML reads a name made of digits as a number.
        coerce_numbers_to_str=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _nothing_is_empty(cls, given: Any) -> Any:
        """A key with nothing after it is YAML's null. Where the default is empty, it means that."""
        if not isinstance(given, dict):
            return given
        empty = {name for name, field in cls.model_fields.items() if field.default in ("", [], {})}
        return {key: value for key, value in given.items() if value is not None or key not in empty}
