"""What texseg raises, and the plain form in which a failure travels and is stored."""

from traceback import format_exception
from typing import Literal, NamedTuple, Self

# input: a file or an option cannot be used.      storage: its disk or server failed.
# memory, worker: there was too little; one died.  bug: texseg did not foresee it.
# store: the run cannot go on.                     unsettled: the file is still being written.
Kind = Literal["input", "storage", "memory", "worker", "bug", "store", "unsettled"]

_LONGEST_TRACEBACK = 8000  # characters, from its end


class TexsegError(ValueError):
    """Input that cannot be used. The message names the value, the cause and the remedy."""

    exit_status = 2  # a wrong call
    kind: Kind = "input"


class Failure(NamedTuple):
    """An error as data. It has no `traceback` where the message is all there is to say."""

    kind: Kind
    message: str
    traceback: str | None = None

    @classmethod
    def of(cls, error: Exception) -> Self:
        if isinstance(error, Failed):
            return cls(*error.failure)
        traceback = "".join(format_exception(error))[-_LONGEST_TRACEBACK:]
        if isinstance(error, TexsegError):
            return cls(error.kind, str(error), traceback if error.__cause__ else None)
        text = str(error).partition("\n")[0]
        if isinstance(error, OSError):
            return cls("storage", text, traceback)
        if isinstance(error, MemoryError):
            return cls("memory", f"out of memory; try a smaller --tile. {text}".strip(), traceback)
        return cls("bug", f"a fault in texseg: {type(error).__name__}: {text}", traceback)


class Failed(TexsegError):
    """Raises a `Failure` again, in the process that asked for the work."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure, self.kind = failure, failure.kind
        self.exit_status = 2 if failure.kind == "input" else 1
        if failure.kind == "bug" and failure.traceback:
            self.add_note(failure.traceback)

    def __str__(self) -> str:
        return self.failure.message
