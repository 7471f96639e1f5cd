"""A repository's train: an order in which its green changes all merge, proven together.

The shapes are those of /api/v1, which the command line, MCP and the dashboard all read.
"""

from typing import Any, Literal

from pydantic import ConfigDict, Field, GetJsonSchemaHandler, SerializerFunctionWrapHandler, model_serializer
from pydantic_core import CoreSchema

from brevi.protocol.base import empty_list
from brevi.protocol.v1.entity import Answer, Entity


class HeldChange(Answer):
    """A green change that is not in the train."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)  # `with` is a word of Python's own

    run: str
    # `conflict`: it does not merge. `red`: it merges, but the checks fail. `parent`: it is stacked on a held change.
    reason: Literal["conflict", "red", "parent"]
    clashes_with: list[str] = Field(
        default_factory=empty_list,
        alias="with",
        description="The runs that it clashes with. Empty if that is the base.",
    )
    detail: str = Field(description="A sentence for people, with the files or the tests.")

    # /api/v1 writes and describes every shape by its fields' own names, so these two keep `with` there.
    @model_serializer(mode="wrap")
    def _write_with(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return _spelt_with(write(self))

    @classmethod
    def __get_pydantic_json_schema__(cls, core: CoreSchema, describe: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = describe.resolve_ref_schema(describe(core))
        if "properties" in schema:
            schema["properties"] = _spelt_with(schema["properties"])
        return schema


def _spelt_with(fields: dict[str, Any]) -> dict[str, Any]:
    return {"with" if name == "clashes_with" else name: value for name, value in fields.items()}


class Train(Entity):
    """What is known of merging a repository's green changes. Its id is the repository's key."""

    base: str | None = Field(default=None, description="The commit of the base that this answer is for.")
    commit: str | None = Field(default=None, description="The base with all of `ready` merged, as it was proven.")
    ready: list[str] = Field(default_factory=empty_list, description="Run ids, in the order in which to merge them.")
    heads: dict[str, str] = Field(default_factory=dict, description="The commit that was proven for each ready run.")
    after: dict[str, list[str]] = Field(
        default_factory=dict,
        description="For a ready run: the tasks in other repositories that it depends on. Merge those first.",
    )
    held: list[HeldChange] = Field(default_factory=empty_list)
    is_current: bool = Field(default=False, description="False while a change or the base has moved since.")
    proven_at: str | None = None
    trees: dict[str, str] = Field(default_factory=dict, description="The base's tree once each ready run is merged.")
    problem: str | None = Field(default=None, description="Why brevi cannot bring this answer up to date.")
    note: str | None = Field(default=None, description="What a reader should know of the proof.")


class ProvenStep(Answer):
    """One merge of a proven set."""

    run: str
    head: str = Field(description="The commit to merge.")
    tree: str = Field(description="The base's tree after this merge, by merge commit or by squash.")
    survives_squash: bool = Field(
        description="False if it must first be moved to the base once its parent is squashed."
    )


class SetProof(Answer):
    """What came of merging exactly these changes, in this order."""

    base: str
    commit: str | None = Field(default=None, description="The base with all of `steps` merged.")
    steps: list[ProvenStep] = Field(default_factory=empty_list, description="Empty if there is a `failure`.")
    failure: str | None = Field(default=None, description="Why the set must not be merged, in a sentence.")
