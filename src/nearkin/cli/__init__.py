"""The command line: arguments in, text out.

Commands import the library inside their functions, so that `--help` and mistakes in the arguments
answer at once, without Numba or scikit-learn.
"""

import gc
import io
import sys

from nearkin.cli.signals import INTERRUPTED, stop_promptly


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe's code page may lack some signs.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with stop_promptly():
            from nearkin.cli.app import app

            app(prog_name="nearkin")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()  # A last search for garbage would take a sixth of a short run.
