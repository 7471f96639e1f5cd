"""The rules that every wire shape follows."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError
from pydantic.alias_generators import to_camel

from brevi.protocol.plain_words import in_plain_words

# Not `\d`, which takes the digits of every script, and compiles to most of a megabyte.
_UTC_TIME = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,9})?Z$"

Timestamp = Annotated[str, StringConstraints(pattern=_UTC_TIME)]
# Safe as one path segment.
Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$")]
CommitId = Annotated[str, StringConstraints(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
CommitPrefix = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{7,64}$")]
AgentName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9-]{0,31}$")]  # as in brevi.rules.agents
Count = Annotated[int, Field(ge=0, le=2**53)]

DEFERRED = ConfigDict(defer_build=True)  # for a TypeAdapter that is made on import


def empty_list() -> list[Any]:
    """A field's default factory. Given `list`, pydantic asks for its signature, which leaves 40 KB of garbage."""
    return []


class Shape(BaseModel):
    """The base of the wire's shapes: camelCase names, unknown fields ignored, and unset fields left out."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        allow_inf_nan=False,
        defer_build=True,  # a command pays only for the shapes it uses
    )

    def to_json(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_none=True)


class FrozenShape(Shape):
    """A shape that cannot be assigned to, so whoever holds one may share it."""

    model_config = ConfigDict(frozen=True)

    def replace(self, **fields: Any) -> Self:
        """The shape with these fields changed: a copy, or itself if they already have these values."""
        if fields.items() <= self.__dict__.items():
            return self
        if not fields.keys() <= self.__dict__.keys():
            raise TypeError(f"{type(self).__name__} has no field {fields.keys() - self.__dict__.keys()}")
        # By way of pickling's protocol, since `model_copy` takes twice as long and a run is copied a dozen times.
        state = self.__getstate__()
        state["__dict__"] = self.__dict__ | fields
        if not fields.keys() <= self.__pydantic_fields_set__:  # otherwise the two share it, as neither can change
            state["__pydantic_fields_set__"] = self.__pydantic_fields_set__.union(fields)
        copy = object.__new__(type(self))
        copy.__setstate__(state)
        return copy


def explain(error: ValidationError) -> str:
    """The first problem as `field.path: message`, never quoting the value, which may be a secret."""
    problem = error.errors(include_input=False, include_url=False)[0]
    path = ".".join(str(part) for part in problem["loc"])
    message = in_plain_words(problem)
    return f"{path}: {message}" if path else message
