"""The routes. See docs/serving.md."""

import asyncio
import json
from dataclasses import asdict
from importlib.resources import files
from typing import Any, TypeVar

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError

from nearkin.errors import InputError, kept_notices
from nearkin.render.text import quoted
from nearkin.server.description import openapi
from nearkin.server.guard import body_of
from nearkin.server.lanes import Dispatcher
from nearkin.server.rows import Record
from nearkin.server.served import ExplainOptions, ModelFile, Options

Kind = TypeVar("Kind", bound=BaseModel)

_PAGE_FILES = {
    "/": ("server", "static/index.html", "text/html"),
    "/try.js": ("server", "static/try.js", "text/javascript"),
    "/try.css": ("server", "static/try.css", "text/css"),
    "/page.css": ("render", "templates/page.css", "text/css"),
}
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
}


def make_app(file: ModelFile, has_token: bool) -> FastAPI:
    app, lanes = FastAPI(openapi_url=None), Dispatcher()

    def allowed(options: Options) -> Options:
        if options.explains and not file.explains:
            raise HTTPException(403, "This server gives predictions only: no reasons or voters.")
        return options

    @app.exception_handler(InputError)
    async def refuse(request: Request, error: InputError) -> Response:
        names = file.served.model.schema_.names
        column = next((name for name in names if f"column {quoted(name)}" in str(error)), None)
        return _json({"detail": str(error), "column": column}, 422)

    async def predict(request: Request) -> Response:
        records, options = await _asked(request, Options)
        return _answer(predictions=await lanes.predict(file.served, records, allowed(options)))

    app.add_route("/predict", predict, ["POST"])  # It has no use for FastAPI's slower injection.

    @app.post("/predict/file")
    async def predict_file(request: Request) -> Response:
        options, content = allowed(_options(request, {}, Options)), await body_of(request)
        table = await lanes.run(
            options.explains, lambda: file.served.predict_file(content, options)
        )
        notices = {"Nearkin-Notices": json.dumps(kept_notices.get()[:20])}
        return Response(table, media_type="text/csv", headers=_HEADERS | notices)

    @app.get("/health")
    async def health(request: Request) -> Response:
        while not file.is_warm.is_set():
            await asyncio.sleep(0.05)
        if request.scope.get("anonymous"):
            return _json({"status": "ok"})
        model = file.served.model
        facts = {"rows": len(model.ensemble_.examples), "provenance": asdict(model.provenance_)}
        return _json({"status": "ok", "problem": file.problem, **facts})

    @app.get("/openapi.json")
    async def describe() -> Response:
        return _json(openapi(file.served, file.explains, has_token))

    if not file.explains:
        return app

    @app.post("/explain")
    async def explain(request: Request) -> Response:
        records, options = await _asked(request, ExplainOptions)
        found = await lanes.run(True, lambda: file.served.explain(records, options.fixed))
        return _answer(explanations=found)

    @app.post("/try")
    async def try_out(request: Request) -> Response:
        records, _ = await _asked(request, Options)
        return _answer(**await lanes.run(True, lambda: file.served.try_out(records)))

    @app.get("/form")
    async def form() -> Response:
        facts = file.served.model.provenance_.describe()
        return _json({"name": file.path.name, "fields": file.served.fields, "facts": facts})

    async def page_file(request: Request) -> Response:
        package, name, kind = _PAGE_FILES[request.scope["path"]]
        content = files(f"nearkin.{package}").joinpath(name).read_bytes()
        return Response(content, 200, _HEADERS, kind)

    for path in _PAGE_FILES:
        app.get(path)(page_file)
    return app


async def _asked(request: Request, kind: type[Kind]) -> tuple[list[Record], Kind]:
    try:
        body = json.loads(await body_of(request))
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body is not JSON ({quoted(error)}).") from None
    records = body.pop("rows", None) if isinstance(body, dict) else None
    if not (isinstance(records, list) and records):
        raise InputError('Send at least one row, as {"rows": [{"column": cell}]}.')
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f'Row {number} is not an object. Send it as {{"column": cell}}.')
    return records, _options(request, body, kind)


def _options(request: Request, given: Record, kind: type[Kind]) -> Kind:
    """From the body or the address. The request's notices are kept from here on."""
    kept_notices.set([])
    try:
        return kind.model_validate({**request.query_params, **given})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{quoted('.'.join(map(str, first['loc'])))}: {first['msg']}. The options are "
            f"{', '.join(kind.model_fields)}."
        ) from None


def _answer(**content: Any) -> Response:
    return _json(content | ({"notices": notices} if (notices := kept_notices.get()) else {}))


def _json(content: Record, status: int = 200) -> Response:
    """In ASCII, since users' text may hold what UTF-8 cannot."""
    return Response(json.dumps(content), status, _HEADERS, JSONResponse.media_type)
