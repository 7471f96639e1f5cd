"""What each key of config.json is called, and what it holds."""

from collections.abc import Sequence
from difflib import get_close_matches
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import Config

Document = dict[str, Any]


def with_proper_names(value: Any, annotation: Any = Config) -> Any:
    """The document with its keys in camelCase. The schema also reads snake_case, but the rules check one name."""
    if not isinstance(value, dict):
        return value
    proper: Document = {}
    for key, child in value.items():
        name, inner = _child(annotation, key) or (key, None)
        if name == key or name not in value:  # given both spellings, the schema reads the proper one
            proper[name] = child if inner is None else with_proper_names(child, inner)
    return proper


def resolve(path: Sequence[str]) -> tuple[list[str], set[type]]:
    """The path as properly spelt, and the JSON types that it takes. Raises InvalidError if there is no such setting."""
    names: list[str] = []
    annotation: Any = Config
    for key in path:
        child = _child(annotation, key)
        if child is None:
            raise _unknown(names, key, annotation)
        names.append(child[0])
        annotation = child[1]
    return names, {dict if is_shape(each) else get_origin(each) or each for each in _alternatives(annotation)}


def _unknown(parents: list[str], key: str, annotation: Any) -> InvalidError:
    prefix = "".join(f"{name}." for name in parents)
    known = [
        field.alias for each in _alternatives(annotation) if is_shape(each) for field in each.model_fields.values()
    ]
    guess = get_close_matches(key[:100], known, n=1)
    hint = f"did you mean {prefix}{guess[0]}?" if guess else "`brevi config show` lists them."
    return InvalidError(f"{prefix}{key[:100]}: not a setting; {hint}")


def _child(annotation: Any, key: str) -> tuple[str, Any] | None:
    """The proper name and the type of `key` in a section of this type, if it has such a key."""
    for each in _alternatives(annotation):
        if get_origin(each) is dict:
            return key, get_args(each)[1]
        for name, field in each.model_fields.items() if is_shape(each) else ():
            if key in (name, field.alias):
                return field.alias, field.annotation
    return None


def _alternatives(annotation: Any) -> list[Any]:
    """The plain types that an annotation allows."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        return _alternatives(arguments[0])
    if origin in (Union, UnionType):
        return [each for argument in arguments for each in _alternatives(argument)]
    return [type(arguments[0])] if origin is Literal else [annotation]


def is_shape(annotation: Any) -> bool:
    """Whether a field of this type is a section of settings."""
    return get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel)
