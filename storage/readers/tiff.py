from contextlib import ExitStack

from texseg.storage.readers import gdal
from texseg.storage.readers.source import ImageFile
from texseg.storage.readers.stored import Series


def list_series(file: ImageFile, kind: str, stack: ExitStack) -> list[Series]:
    return gdal.list_series(file, "GTiff", stack)
