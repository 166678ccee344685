"""`nearkin serve`."""

import os
import socket
import sys
import threading
import webbrowser
from typing import Annotated

from nearkin.cli.console import show, tell
from nearkin.cli.options import ModelPath, option
from nearkin.cli.outputs import check_inputs
from nearkin.cli.session import intercepting
from nearkin.errors import InputError, import_extra
from nearkin.progress import reporting
from nearkin.render.text import printable

TOKEN = "NEARKIN_TOKEN"
_SHORTEST_TOKEN = 16
# Python's 5 ms would be lost to an explanation at each of a prediction's many calls to a kernel.
_SWITCH_SECONDS = 0.0005


def serve(
    model: ModelPath,
    port: Annotated[int, option("--port", "N", "0 takes a free one.", min=0, max=65535)] = 8000,
    host: Annotated[
        str, option("--host", "ADDRESS", f"Any but loopback needs `{TOKEN}` in the environment.")
    ] = "127.0.0.1",
    predictions_only: Annotated[
        bool, option("--predictions-only", "", "Show no training row: no explanations or page.")
    ] = False,
    browse: Annotated[bool, option("--open", "", "Open the page in a browser.")] = False,
    warm_only: Annotated[
        bool, option("--warm-only", "", "Compile what serving needs, and stop: for an image.")
    ] = False,
) -> None:
    """Serve a model's predictions and explanations over HTTP, with a page for trying things."""
    check_inputs(model)
    if browse and predictions_only:
        raise InputError("With --predictions-only there is no page. Leave out --open.")
    import_extra("fastapi", "serve", "Serving a model")
    uvicorn = import_extra("uvicorn", "serve", "Serving a model")
    from nearkin.server.guard import Guard, is_loopback

    token = os.environ.get(TOKEN, "").strip()
    if len(token) < _SHORTEST_TOKEN and (token or not is_loopback(host)):
        raise InputError(
            f"Set {TOKEN} to a secret of at least {_SHORTEST_TOKEN} characters. Without one, the "
            "server listens only on loopback, since its answers show training rows."
        )

    from nearkin.server.app import make_app
    from nearkin.server.served import ModelFile

    # A warning may quote a cell, so none reaches the log.
    with intercepting(Warning, lambda _: None), reporting(None):
        file = ModelFile(model, not predictions_only, tell)
        if warm_only:
            file.served.warm(file.explains)
            return
        app = Guard(make_app(file, bool(token)), token, is_loopback(host), tell)
        listener = _listen(host, port)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        show(f"Serving {printable(model)} at {address} (Ctrl-C stops it)")
        threading.Thread(target=file.watch, daemon=True).start()
        if browse:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        sys.setswitchinterval(_SWITCH_SECONDS)
        config = uvicorn.Config(app, log_level="error", lifespan="off", ws="none")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {printable(host)}, port {port}: {error.strerror}. Choose another "
            "--port or --host."
        ) from None
    # Otherwise the body of each answer would wait 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
