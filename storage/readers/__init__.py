"""Read images by window, whatever their format.

`finding` lists the files of an input and `opening` opens one. In between, `formats` picks a reader,
which gives pixels as they are stored; `appearance` and `regrid` apply the file's tags
and the user's settings. A format's library is imported when the first such file is opened.
"""

from texseg.storage.readers.info import Georeference, ImageInfo
from texseg.storage.readers.location import Location
from texseg.storage.readers.opening import count_series, open_source
from texseg.storage.readers.source import ImageFile, Source

__all__ = [
    "Georeference",
    "ImageFile",
    "ImageInfo",
    "Location",
    "Source",
    "count_series",
    "open_source",
]
