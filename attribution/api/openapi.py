"""The OpenAPI document, made from the types that views read and answer with, so that the two cannot drift apart."""

import functools
from collections.abc import Callable, Collection, Mapping
from http import HTTPStatus
from typing import Any, TypeVar

import msgspec
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema, inline_serializer
from rest_framework import serializers

from attribution.api.pagination import PageQuery

Method = TypeVar("Method", bound=Callable[..., Any])

REFUSAL = {
    "description": "Refused. A 429 says in Retry-After when to try again.",
    "content": {"application/json": {"schema": {"type": "object", "properties": {"detail": {"type": "string"}}}}},
}


def operation(
    summary: str,
    *,
    query: type[serializers.Serializer[Any]] | None = None,
    body: Any = None,
    answer: Any = None,
    page_of: Any = None,
    statuses: Collection[int] = (200,),
    operation_id: str | None = None,
) -> Callable[[Method], Method]:
    """Describes a view's method. The request may hold no query parameter that is not described here.

    `body`, `answer` and `page_of` each take a serializer or a typed document, and the first two also a map of media
    types to those. `page_of` is for a method that answers with `paginate`. One that has neither answers 204.
    `statuses` may map each to its meaning.
    """
    parameters: list[Any] = [*([query] if query else []), *([PageQuery] if page_of else [])]
    meanings = statuses if isinstance(statuses, Mapping) else {status: HTTPStatus(status).phrase for status in statuses}
    responses: dict[Any, Any] = {
        (status, media_type): OpenApiResponse(schema, meaning)
        for media_type, schema in _content(_page(page_of) if page_of else answer).items()
        for status, meaning in meanings.items()
    }
    return extend_schema(operation_id, parameters, _content(body) or None, responses or {204: None}, summary=summary)


def _is_serializer(shape: Any) -> bool:
    return isinstance(shape, type) and issubclass(shape, serializers.Serializer)


def _page(item: Any) -> Any:
    if not _is_serializer(item):
        return msgspec.defstruct("Page", [("results", list[item]), ("next", str | None)])
    fields = {"results": item(many=True), "next": serializers.URLField(allow_null=True)}
    return type(inline_serializer(f"{item.__name__.removesuffix('Serializer')}Page", fields))


def _content(shapes: Any) -> dict[str, Any]:
    by_media_type = shapes if isinstance(shapes, dict) else {"application/json": shapes}
    return {media_type: _schema(shape) for media_type, shape in by_media_type.items() if shape}


def _schema(shape: Any) -> Any:
    if shape in (dict, bytes):
        return OpenApiTypes.OBJECT if shape is dict else OpenApiTypes.BINARY
    if _is_serializer(shape):
        return shape
    (schema,), components = msgspec.json.schema_components([shape], ref_template="{name}")
    return _inline(schema, components)


def _inline(schema: Any, components: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inline(item, components) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {key: _inline(value, components) for key, value in components.get(schema.get("$ref", ""), schema).items()}


class ScopedSchema(AutoSchema):
    """Adds what holds for every operation: the scope that it needs, and the shape of its errors."""

    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        described = super().get_operation(*args, **kwargs)
        if described:
            scope = self.view.scope_for(self.method)  # type: ignore[attr-defined]
            described["description"] = f"{described.get('description', '')}\n\nNeeds the **{scope}** scope.".strip()
            described["responses"].setdefault("4XX", REFUSAL)
        return described

    def get_operation_id(self) -> str:
        # Swagger UI reads an underscore in a link to an operation as an escaped space.
        return super().get_operation_id().replace("_", "-")


@functools.cache
def openapi_document() -> dict[str, Any]:
    document: dict[str, Any] = SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]
    return document
