"""The OpenAPI description, made from the model's own columns."""

from nearkin.server.rows import Record
from nearkin.server.served import ExplainOptions, Options, Served
from nearkin.version import VERSION

_TYPES = {"number": "number", "vector": "array"}


def openapi(served: Served, explains: bool, has_token: bool) -> Record:
    """Categories and typical values are training data, so they come only with explanations."""
    columns: Record = {}
    for field in served.fields:
        cell = {"type": [_TYPES.get(field["kind"], "string"), "null"], "description": field["kind"]}
        cell |= {"items": {"type": "number"}} if field["kind"] == "vector" else {}
        examples = [field["value"], *(c for c in field.get("choices", ()) if c != field["value"])]
        columns[field["name"]] = cell | ({"examples": examples} if explains else {})
    rows = {"rows": {"type": "array", "minItems": 1, "items": {"$ref": "#/components/schemas/Row"}}}
    options = Options.model_json_schema()["properties"]
    label = "string" if hasattr(served.model, "classes_") else "number"
    answer = {"prediction": {"type": [label, "number", "boolean"] if label == "string" else label}}
    answer["unfamiliar"] = {"type": "boolean"}
    table: Record = {"content": {"text/csv": {}}}
    upload = {"summary": "Predict a table file", "requestBody": table}
    paths: Record = {
        "/predict": _post("Predict rows", rows | options, "predictions", answer),
        "/predict/file": {"post": upload | {"responses": {"200": {"description": "CSV"} | table}}},
        "/health": {"get": {"responses": {"200": {"description": "Where the model came from"}}}},
    }
    if explains:
        fixed = ExplainOptions.model_json_schema()["properties"]
        paths["/explain"] = _post("Explain rows", rows | fixed, "explanations", answer)
    title = f"nearkin: {served.model.row_names_.target_name or 'predictions'}"
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": VERSION},
        "paths": paths,
        "security": [{"token": []}] * has_token,
        "components": {
            "schemas": {"Row": _object(columns, *columns)},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _post(summary: str, asked: Record, key: str, answer: Record) -> Record:
    def body(properties: Record, required: str) -> Record:
        return {"content": {"application/json": {"schema": _object(properties, required)}}}

    answers = {key: {"type": "array", "items": _object(answer, *answer)}}
    answers["notices"] = {"type": "array", "items": {"type": "string"}}
    responses = {
        "200": {"description": "An answer for each row, in order"} | body(answers, key),
        "422": {"description": "Refused"} | body({"detail": {"type": "string"}}, "detail"),
    }
    request = body(asked, "rows") | {"required": True}
    return {"post": {"summary": summary, "requestBody": request, "responses": responses}}


def _object(properties: Record, *required: str) -> Record:
    return {"type": "object", "properties": properties, "required": required}
