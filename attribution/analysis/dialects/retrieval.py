"""What retrievers, vector stores and memories were asked, and what they found."""

import re
from typing import Any, NamedTuple

from attribution.analysis.dialects.values import count, first, label, mapping, mappings, parsed, text
from ingest.records import Attributes, Span

MEMORY_SEARCH = "search_memory"
MEMORY_WRITES = (
    *("create_memory", "update_memory", "upsert_memory", "delete_memory"),
    *("create_memory_store", "delete_memory_store"),
)
SEARCHES = ("retrieval", "vector_db_retrieve", MEMORY_SEARCH)

_VECTOR_STORES = ("chroma", "chromadb", "pinecone", "qdrant", "weaviate", "milvus", "lancedb", "marqo")
_QUERYING = re.compile(r"query|search", re.I)
_FLAT_FIELD = re.compile(r"retrieval\.documents\.(\d{1,9})\.document\.(\w+)")
_FLAT_KEYS = tuple(f"retrieval.documents.0.document.{name}" for name in ("content", "id", "score", "metadata"))
_LIST_KEYS = ("gen_ai.retrieval.documents", "gen_ai.memory.records")
_ANY_KEYS = (*_FLAT_KEYS, *_LIST_KEYS, "gen_ai.memory.record.count", "db.system")
_TEXT_FIELDS = ("content", "text", "page_content", "document", "entity")
_NAME_FIELDS = ("title", "source", "file_name", "file_path", "url", "id")
_NAME_CHARS = 100
_DATE_FIELDS = (
    "updated",
    "updated_at",
    "last_modified",
    "modified",
    "date",
    "published",
    "published_date",
    "created_at",
)
_SCORE_FIELDS = ("score", "relevance_score", "similarity")
_RESULT_LISTS = ("documents", "results", "matches", "hits", "chunks")


class Document(NamedTuple):
    """Each part is empty where the search did not give it."""

    title: str
    date: str
    score: str
    text: str


def queries_vector_store(span: Span) -> bool:
    return label(span.attributes, ("db.system",)).lower() in _VECTOR_STORES and bool(_QUERYING.search(span.name))


def found_text(span: Span) -> str | None:
    """Each document's text, id and metadata, since an answer may cite any of them. None where none is listed."""
    if span.attributes.keys().isdisjoint(_ANY_KEYS) or (documents := _documents(span)) is None:
        return None
    if not any(map(_content, documents)) and first(span.attributes, ("output.value", "gen_ai.tool.call.result")):
        return None
    return "\n\n".join(filter(None, map(_shown, documents))) or (None if documents else "[]")


def document_names(span: Span) -> list[str]:
    """What a person would know each document by: its title or source, else its id, else how it begins."""
    documents = None if span.attributes.keys().isdisjoint(_ANY_KEYS) else _documents(span)
    names = (
        label(document | mapping(document.get("metadata")), _NAME_FIELDS) or _content(document) or ""
        for document in documents or ()
    )
    return [" ".join(name[:_NAME_CHARS].split()) for name in names if name]


def found_documents(span: Span, output: str | None) -> list[Document]:
    """Those that the span lists, or else the named texts that a tool returned as a JSON list."""
    if not (documents := _documents(span)):
        returned = parsed(output)
        documents = mappings(first(returned, _RESULT_LISTS) if isinstance(returned, dict) else returned)
        if not all(_content(one) and first(one, ("metadata", "title", *_SCORE_FIELDS)) for one in documents):
            return []
    described = ((mapping(one.get("metadata")) | one, _content(one) or "") for one in documents)
    return [
        Document(label(about, _NAME_FIELDS), label(about, _DATE_FIELDS), label(about, _SCORE_FIELDS), content)
        for about, content in described
    ]


def unseen_findings(span: Span, output: str | None) -> str:
    """A phrase for what a search found but its span does not show, or ""."""
    attributes = span.attributes
    operation = attributes.get("gen_ai.operation.name")
    searches = operation in SEARCHES or attributes.get("openinference.span.kind") == "RETRIEVER"
    if not searches and not queries_vector_store(span):
        return ""
    listed = _documents(span) or []
    if output is not None and (all(map(_content, listed)) or output != found_text(span)):
        return ""
    return "what was recalled from memory" if operation == MEMORY_SEARCH else "the text of retrieved documents"


def _documents(span: Span) -> list[Attributes] | None:
    attributes = span.attributes
    if not attributes.keys().isdisjoint(_FLAT_KEYS):
        flat: dict[int, Attributes] = {}
        for key, value in attributes.items():
            if match := _FLAT_FIELD.fullmatch(key):
                flat.setdefault(int(match[1]), {})[match[2]] = value
        return [flat[index] for index in sorted(flat)]
    if listed := mappings(first(attributes, _LIST_KEYS)):
        return listed
    if "gen_ai.memory.record.count" in attributes and not count(attributes["gen_ai.memory.record.count"]):
        return []
    results = [event.attributes for event in span.events if event.name in ("db.query.result", "db.search.result")]
    return [{key.rpartition(".")[2]: value for key, value in result.items()} for result in results] or None


def _content(document: Attributes) -> str | None:
    return text(first(document, _TEXT_FIELDS))


def _shown(document: Attributes) -> str:
    about: dict[str, Any] = {
        key: value
        for key, value in document.items()
        if key not in (*_TEXT_FIELDS, "score", "distance", "embedding", "values") and value not in (None, "", "{}", {})
    }
    if fields := mapping(about.get("metadata")):
        del about["metadata"]
        about |= fields
    return "\n".join(filter(None, (_content(document), text(about or None))))
