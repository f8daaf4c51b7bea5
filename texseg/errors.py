"""The errors that texseg raises for bad input, as opposed to its own faults."""


class TexsegError(ValueError):
    """Input that cannot be used. The message names the value, the cause and the remedy."""

    exit_status = 2  # a wrong call
