"""The command line: arguments in, text out.

Commands import the library inside their functions, so that `--help` and mistakes in the arguments
answer at once, without Numba or scikit-learn.
"""

import gc
import sys

from nearkin.cli.signals import INTERRUPTED, stop_promptly


def main() -> None:
    _spare_modules_from_collection()
    try:
        with stop_promptly():
            from nearkin.cli.app import app

            app(prog_name="nearkin")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()


# CPython keeps frames in small chunks, and maps and unmaps one each time that a call crosses their
# edge, as deep imports do 17,000 times. One large frame gets a chunk with room for all above it.
main.__code__ = main.__code__.replace(co_stacksize=2**15)


def _spare_modules_from_collection() -> None:
    """Searching what imports made for garbage, again and again, would take a fifth of a short run.
    So whatever is alive after an import is set aside."""
    n_modules = 0

    def before_collecting(phase: str, _: object) -> None:
        nonlocal n_modules
        if phase == "start" and n_modules != len(sys.modules):
            n_modules = len(sys.modules)
            gc.freeze()

    gc.callbacks.append(before_collecting)
