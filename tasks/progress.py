"""What a run tells whoever is watching, as it goes and at its end."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from texseg.storage.store.journal import Record

if TYPE_CHECKING:
    from texseg.metrics import Confusion


class Watcher:
    """Hears of a run's progress, and by default does nothing with it."""

    overlays = 0  # how many results it wants to be shown

    def say(self, message: str) -> None:
        """Something worth a line of its own."""

    def start(self, stage: str, images: int) -> None:
        """A stage begins, over this many images."""

    def advance(self, images: float, pixels: int = 0, more: int = 0) -> None:
        """Images, or a share of one, are finished. `more` images have come to light."""

    def dashboard(self, address: str) -> None:
        """The cluster's dashboard is up."""
        self.say(f"Dask dashboard: {address}")

    def pulse(self) -> None:
        """Called several times a second. An error from it stops the run."""

    def show(self, name: str, picture: str) -> None:
        """A small overlay of a result, as a data URI."""


@dataclass
class ImageProgress:
    """Tells a watcher of one image. `left` is the share that it has yet to hear of."""

    watcher: Watcher
    left: float = 1.0

    def advance(self, share: float, pixels: int = 0, more: int = 0) -> None:
        self.left -= share
        self.watcher.advance(share, pixels, more)


@dataclass
class Summary:
    """What a run did or, if it was a dry run, would do.

    Attributes:
        planned: Why each image was to be processed, by name.
        skipped: How many files and images were not processed, by reason.
        failed: The cause for each image that failed, by name.
        bugs: How many of those are faults of texseg's own.
        first: The records of the first few images that were done.
        scores: The mean of each score, over the images of this run that have one.
        notes: How many images got each remark.
        noted: The first image that got each remark.
        ways: How many images `auto` took for textures, for a scene, and so on.
        most_novel: The name and the novelty of the image least like its shared model.
        estimated_bytes: What the run expected to write.
        unused: A line for each file or feature of masks, truth or examples that was of no use.
        held_out: How a model that this run was taught did on marks that were held out.
        confusion: Of all the store's scored images, if this run scored any.
    """

    store: str
    planned: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)
    done: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    first: list[Record] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    notes: dict[str, int] = field(default_factory=dict)
    noted: dict[str, str] = field(default_factory=dict)
    ways: dict[str, int] = field(default_factory=dict)
    most_novel: tuple[str, float] | None = None
    estimated_bytes: int = 0
    pixels: int = 0
    seconds: float = 0.0
    bugs: int = 0
    unused: list[str] = field(default_factory=list)
    held_out: "Confusion | None" = None
    confusion: "Confusion | None" = None


def bytes_text(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"
