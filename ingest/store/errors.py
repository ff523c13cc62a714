"""Temporary failures, after which the sender should try again."""


class StorageUnavailable(Exception):  # noqa: N818
    """ClickHouse is down, or cannot take the work now (a full disk, too little memory)."""


class QueryTooLarge(StorageUnavailable):
    """A query passed its limit of time or memory. One that asks for less may work."""


class Overloaded(Exception):  # noqa: N818
    """More is waiting to be written than the writer may hold."""
