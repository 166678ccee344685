"""Fitted values as JSON and a list of arrays, and back.

A record is one of the frozen dataclasses in `registry`. Reading builds only those, plain values and
arrays of numbers, and holds each field to its annotation.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from nearkin.errors import InputError
from nearkin.persist.registry import RECORDS, class_of, tag_of

_annotations = cache(get_type_hints)


class Packer:
    """An array or record that is held in several places is stored once."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self.records: list[dict[str, Any]] = []
        self._packed: dict[int, tuple[object, dict[str, Any]]] = {}

    def pack(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if isinstance(value, str | int | float | None):
            return value
        # Some rules have a `fit` too, and they are records.
        if hasattr(value, "fit") and (hasattr(value, "get_params") or not is_dataclass(value)):
            raise InputError(
                f"A model file holds no code, so it cannot hold the {type(value).__name__} in "
                "`guides`. Keep this model with pickle or joblib, or fit it with guides=True."
            )
        if isinstance(value, np.ndarray) or is_dataclass(value):
            if id(value) not in self._packed:
                self._packed[id(value)] = value, self._store(value)
            return self._packed[id(value)][1]
        if isinstance(value, bytes):
            return {"bytes": value.hex()}
        if isinstance(value, Mapping):
            return {"dict": [[self.pack(key), self.pack(item)] for key, item in value.items()]}
        if isinstance(value, tuple):
            return {"tuple": [self.pack(item) for item in value]}
        if isinstance(value, Iterable):
            return [self.pack(item) for item in value]
        raise InputError(f"A model file cannot hold a {type(value).__name__}.")

    def _store(self, value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OT":
                return {"objects": self.pack(value.tolist())}
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        tag = tag_of(value, RECORDS)
        packed = {field.name: self.pack(getattr(value, field.name)) for field in fields(value)}
        self.records.append({"type": tag, "fields": packed})
        return {"record": len(self.records) - 1}


class Unpacker:
    """A record may refer only to those before it, so nothing can hold itself."""

    def __init__(self, records: list[dict[str, Any]], arrays: list[np.ndarray]) -> None:
        self._arrays = dict(enumerate(arrays))
        self._records: dict[int, object] = {}
        for position, record in enumerate(records):
            self._records[position] = self._build(record["type"], record["fields"])

    def unpack(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.unpack(item) for item in value]
        if not isinstance(value, dict):
            return value
        readers: dict[str, Callable[[Any], object]] = {
            "array": self._arrays.__getitem__,
            "record": self._records.__getitem__,
            "float": float,
            "bytes": bytes.fromhex,
            "tuple": lambda items: tuple(self.unpack(items)),
            "dict": lambda pairs: dict(self.unpack(pairs)),
            "objects": lambda items: np.array(self.unpack(items), dtype=object),
        }
        ((tag, content),) = value.items()
        return readers[tag](content)

    def _build(self, tag: str, packed: dict[str, Any]) -> object:
        record_type = class_of(tag, RECORDS)
        # Even a field with a default must be there: only a migration knows what older files meant.
        if packed.keys() != {field.name for field in fields(record_type)}:
            raise ValueError(f"{record_type.__name__} has the wrong fields")
        values = {name: self.unpack(value) for name, value in packed.items()}
        for name, value in values.items():
            if not conforms(value, _annotations(record_type)[name]):
                raise ValueError(f"{record_type.__name__}.{name} has the wrong type")
        return record_type(**values)


def conforms(value: Any, annotation: Any) -> bool:
    """Whether a value is of an annotated type, as far as that can be told at run time."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    origin = getattr(origin, "__value__", origin)
    if origin in (Union, UnionType):
        return any(conforms(value, argument) for argument in arguments)
    if (get_origin(origin) or origin) is np.ndarray:
        scalar = arguments and (get_args(arguments[-1]) or arguments)[0]
        exact = scalar in (np.float64, np.int64, np.uint8, np.bool_)
        return isinstance(value, np.ndarray) and (not exact or value.dtype == scalar)
    if origin is tuple and arguments[-1:] == (...,):
        return isinstance(value, tuple) and all(conforms(item, arguments[0]) for item in value)
    if origin is float:
        return isinstance(value, float | int)
    if getattr(origin, "_is_protocol", False):
        return all(hasattr(value, name) for name in vars(origin) if not name.startswith("_"))
    return origin is Any or not isinstance(origin, type) or isinstance(value, origin)
