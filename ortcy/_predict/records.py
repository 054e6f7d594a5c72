"""Completes the records of a DictVectorizer, which need not have every key."""

from collections.abc import Mapping
from typing import Any

from ortcy._ir.description import Description


def with_absent_keys(data: Any, description: Description) -> list[dict[Any, Any]] | None:
    """Returns the records with a value for each key that they may lack, or None if none does."""
    separator = description.key_separator
    records = [data] if isinstance(data, Mapping) else data
    if not (separator and isinstance(records, list | tuple)):
        return None
    # A key such as "city=Oslo" is another way to spell a category.
    if not all(isinstance(x, Mapping) and separator not in "".join(map(str, x)) for x in records):
        return None
    defaults: dict[Any, float | None] = {}
    for column in description.columns if description.feature_names else ():
        if column.may_be_absent or column.is_missing_if_absent:
            is_missing = column.categories or column.is_missing_if_absent
            defaults[description.feature_names[column.place]] = None if is_missing else 0.0
    if all(record.keys() >= defaults.keys() for record in records):
        return None
    return [{**defaults, **record} for record in records]
