"""Five published experiments, each a short script over `compare` and `choose_k`."""

from importlib import import_module

from nearkin.errors import check_choice
from nearkin.render.document import Document
from nearkin.studies.setting import Setting

STUDIES = ("fasbir", "adaptive", "iknn", "choosing-k", "basics")

__all__ = ["STUDIES", "Setting", "run_study"]


def run_study(name: str, setting: Setting) -> Document:
    """Run one study. The document's `write_folder` saves its tables, plots and report."""
    check_choice("study", name, STUDIES)
    return import_module(f"nearkin.studies.{name.replace('-', '_')}").run(setting)
