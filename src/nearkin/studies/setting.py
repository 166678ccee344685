"""Where a study finds its tables, and where it runs."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nearkin.errors import InputError
from nearkin.evaluate import Comparison, compare

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Setting:
    """`data` holds the suites; without it tables come from OpenML. The rest is as in `compare`."""

    data: Path | None = None
    quick: bool = False
    resume: Path | None = None
    n_jobs: int | None = None
    client: "Client | None" = None

    def __post_init__(self) -> None:
        if self.data is not None and not Path(self.data).is_dir():
            raise InputError(f"There is no folder {self.data}. Name the one that holds the suites.")

    def compare(self, models: Any, datasets: Any, **options: Any) -> Comparison:
        return compare(
            models, datasets, resume=self.resume, n_jobs=self.n_jobs, client=self.client, **options
        )

    def stage(self, name: str) -> "Setting":
        """With a checkpoint of its own, so that a fold shared with another stage is no resuming."""
        resume = self.resume and Path(self.resume).with_stem(f"{Path(self.resume).stem}-{name}")
        return replace(self, resume=resume)

    def titled(self, title: str) -> str:
        return f"{title} (quick run: too small to judge the claims)" if self.quick else title
