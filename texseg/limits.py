"""The largest input that texseg accepts."""

MAX_PIXELS = 2**40  # in one plane
MAX_BANDS = 512
MAX_CLASSES = 255  # labels are uint8, and 0 means no data
