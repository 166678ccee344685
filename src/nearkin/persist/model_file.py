"""One file for a fitted model: a zip of JSON and arrays. See docs/model-files.md."""

import hashlib
import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from nearkin.atomic import replacing
from nearkin.errors import InputError
from nearkin.estimators.base import NeighborModel
from nearkin.estimators.table_estimator import TableEstimator
from nearkin.limits import MAX_UNPACKED_MODEL_BYTES
from nearkin.persist.checks import check_model, check_relevance
from nearkin.persist.migrations import FORMAT_VERSION, migrate
from nearkin.persist.records import Packer, Unpacker
from nearkin.persist.registry import ESTIMATORS, class_of, tag_of
from nearkin.version import VERSION

FORMAT = "nearkin model"

_MANIFEST = "model.json"
_CHECKSUM = "sha256"
# We store entries uncompressed, so a file that unpacks to far more than its size is not ours.
_MOST_INFLATION = 50
_SMALL_BYTES = 2**24


class _Refusal(InputError):
    """A reason other than damage."""


def save(model: TableEstimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, whole or not at all. The file holds the model's training rows."""
    tag = tag_of(model, ESTIMATORS)
    check_is_fitted(model)
    parameters = model.get_params()
    if isinstance(parameters["random_state"], np.random.RandomState):
        parameters["random_state"] = None
    packer = Packer()
    manifest = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "written_by": VERSION,
        "estimator": tag,
        "parameters": {name: packer.pack(value) for name, value in parameters.items()},
        "fitted": _pack_fitted(model, packer),
        "relevance": packer.pack(_relevance(model)),
        "records": packer.records,
        "arrays": len(packer.arrays),
    }
    text = json.dumps(manifest, allow_nan=False).encode()
    _check_size(len(text) + sum(array.nbytes for array in packer.arrays), path)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so one model always gives the same file.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
        for number, array in enumerate(packer.arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, version=(1, 0), allow_pickle=False)
        archive.writestr(zipfile.ZipInfo(_CHECKSUM), _digest(text, packer.arrays))


def _pack_fitted(model: TableEstimator, packer: Packer) -> dict[str, Any]:
    fitted = {name: value for name, value in vars(model).items() if _is_fitted_attribute(name)}
    models = fitted.pop("estimators_", ())  # One for each of several targets.
    if isinstance(model, NeighborModel) and not models:  # An imputer fills cells with them.
        fitted["schema_"] = model.schema_.without_constants()
    packed = {name: packer.pack(value) for name, value in fitted.items()}
    return packed | ({"estimators_": [_pack_fitted(m, packer) for m in models]} if models else {})


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. Nothing in the file is run as code."""
    with Path(path).open("rb") as file:
        if file.read(2) != b"PK":
            raise _not_a_model(path)
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, path, os.fstat(file.fileno()).st_size)
        except (_Refusal, MemoryError):
            raise
        except Exception as error:  # damage surfaces in zip, JSON and array parsers in many forms
            raise InputError(
                f"The model file {path} is damaged ({str(error)[:200]}). Copy it again, or fit "
                "the model again."
            ) from error


def load_predictor(path: str | os.PathLike[str]) -> NeighborModel:
    model = load(path)
    if not isinstance(model, NeighborModel):
        raise InputError(
            f"{path} holds a {type(model).__name__}, which has no target to predict. Use it from "
            "Python, with nearkin.load."
        )
    if hasattr(model, "estimators_"):
        raise InputError(
            f"{path} holds a model of several targets. Use it from Python, with nearkin.load, or "
            "save each of its `estimators_` by itself."
        )
    return model


def _read(archive: zipfile.ZipFile, path: object, size: int) -> TableEstimator:
    if _MANIFEST not in archive.namelist():
        raise _not_a_model(path)
    unpacked = sum(entry.file_size for entry in archive.infolist())
    _check_size(unpacked, path)
    if unpacked > max(_SMALL_BYTES, _MOST_INFLATION * size):
        raise ValueError(f"it would unpack to {unpacked // size:,} times its size")
    text = archive.read(_MANIFEST)
    manifest = json.loads(text)
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise _not_a_model(path)
    if manifest["version"] > FORMAT_VERSION:
        raise _Refusal(
            f"{path} has model format {manifest['version']}, which is newer than this nearkin "
            f"reads ({FORMAT_VERSION}). Upgrade nearkin."
        )
    arrays = [_read_array(archive, f"{number}.npy") for number in range(manifest["arrays"])]
    if archive.read(_CHECKSUM) != _digest(text, arrays):
        raise ValueError("its checksum does not match")
    migrate(manifest, arrays)
    return _rebuild(manifest, arrays)


def _rebuild(manifest: dict[str, Any], arrays: list[np.ndarray]) -> TableEstimator:
    unpacker = Unpacker(manifest["records"], arrays)
    estimator = class_of(manifest["estimator"], ESTIMATORS)
    model = estimator(**{n: unpacker.unpack(v) for n, v in manifest["parameters"].items()})
    _unpack_fitted(model, manifest["fitted"], unpacker)
    if (relevance := unpacker.unpack(manifest.get("relevance"))) is not None:
        check_relevance(relevance, model)
        model.training_rows().profile.relevance = relevance
    return model


def _unpack_fitted(model: BaseEstimator, fitted: dict[str, Any], unpacker: Unpacker) -> Any:
    for name, value in fitted.items():
        if not _is_fitted_attribute(name):
            raise ValueError(f"{name!r} is not a fitted attribute")
        if name == "estimators_":
            single = clone(model).set_params(encode="onehot")
            model.estimators_ = [_unpack_fitted(clone(single), each, unpacker) for each in value]
        else:
            setattr(model, name, unpacker.unpack(value))
    if not fitted.get("estimators_"):
        check_model(model)
    return model


def _relevance(model: TableEstimator) -> np.ndarray | None:
    """`unfamiliar` needs it, and would otherwise make thousands of predictions in every process."""
    shows_it = hasattr(type(model), "column_relevance_")
    return model.training_rows().profile.relevance if shows_it else None


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as entry:
        np.lib.format.read_magic(entry)
        shape, _, dtype = np.lib.format.read_array_header_1_0(entry)
        claimed = entry.tell() + math.prod(shape) * max(dtype.itemsize, 1)
    if claimed != archive.getinfo(name).file_size:
        raise ValueError(f"the size of {name} does not match its shape")
    with archive.open(name) as entry:
        return np.lib.format.read_array(entry, allow_pickle=False)


def _digest(text: bytes, arrays: list[np.ndarray]) -> bytes:
    digest = hashlib.sha256(text)
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest().encode()


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _check_size(size: int, path: object) -> None:
    if size > MAX_UNPACKED_MODEL_BYTES:
        raise _Refusal(
            f"The model {path} takes {size / 2**30:,.1f} GiB unpacked; the limit is "
            f"{MAX_UNPACKED_MODEL_BYTES / 2**30:g} GiB."
        )


def _not_a_model(path: object) -> _Refusal:
    return _Refusal(f"{path} is not a nearkin model file. Make one with `nearkin fit` or `save`.")
