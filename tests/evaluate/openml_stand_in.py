"""Answers the HTTP requests of scikit-learn's OpenML loader, so that no test reaches a network."""

import hashlib
import io
import json
from urllib.error import HTTPError
from urllib.parse import urlparse
from urllib.response import addinfourl

import pandas as pd
from sklearn.datasets import _openml


def serve(monkeypatch, folder, frames, **facts):
    """`frames` maps an id to a frame. `facts` go to `_pages`, and `folder` holds the cache."""
    pages = {}
    for data_id, frame in frames.items():
        pages |= _pages(data_id, frame, **facts)

    def urlopen(request):
        url = urlparse(request.full_url)
        assert url.scheme == "https"
        assert url.hostname.endswith("openml.org")
        if url.path not in pages:
            raise HTTPError(request.full_url, 412, "Unknown dataset", {}, io.BytesIO())
        return addinfourl(io.BytesIO(pages[url.path].encode()), {}, request.full_url)

    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(folder))
    monkeypatch.setattr(_openml, "urlopen", urlopen)


def _pages(data_id, frame, targets=None, sparse=False, ignored=(), described=True):
    targets = [frame.columns[-1]] if targets is None else targets
    arff = _arff(frame, sparse)
    description = {
        "name": "table",
        "version": "1",
        "description": "",
        "status": "active",
        "format": "Sparse_ARFF" if sparse else "ARFF",
        "file_id": str(data_id),
        "url": f"https://api.openml.org/data/v1/download/{data_id}",
        "md5_checksum": hashlib.md5(arff.encode()).hexdigest(),
    }
    if targets and described:
        description["default_target_attribute"] = ",".join(targets)
    features = [
        {
            "index": str(at),
            "name": name,
            "data_type": "nominal" if column.dtype == "category" else "numeric",
            "is_target": str(name in targets).lower(),
            "is_ignore": str(name in ignored).lower(),
            "is_row_identifier": "false",
            "number_of_missing_values": str(column.isna().sum()),
        }
        for at, (name, column) in enumerate(frame.items())
    ]
    rows = {"name": "NumberOfInstances", "value": str(len(frame))}
    api = "/api/v1/json/data"
    return {
        f"{api}/{data_id}": json.dumps({"data_set_description": description}),
        f"{api}/features/{data_id}": json.dumps({"data_features": {"feature": features}}),
        f"{api}/qualities/{data_id}": json.dumps({"data_qualities": {"quality": [rows]}}),
        f"/data/v1/download/{data_id}": arff,
    }


def _arff(frame, sparse):
    def spelt(value):
        return "?" if pd.isna(value) else f"'{value}'" if isinstance(value, str) else str(value)

    lines, zeros = ["@relation table"], []
    for name, column in frame.items():
        levels = list(column.cat.categories) if column.dtype == "category" else []
        kind = "{" + ",".join(map(spelt, levels)) + "}" if levels else "numeric"
        lines.append(f"@attribute {name} {kind}")
        zeros.append(levels[0] if levels else 0)
    lines.append("@data")
    for row in frame.itertuples(index=False):
        given = (f"{at} {spelt(value)}" for at, value in enumerate(row) if value != zeros[at])
        lines.append("{" + ",".join(given) + "}" if sparse else ",".join(map(spelt, row)))
    return "\n".join(lines) + "\n"
