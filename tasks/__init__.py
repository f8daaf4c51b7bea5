"""The stages and their Dask work.

The flow calls `stages`. `run` walks each image through the steps, each of which has its file:
`discover`, `ingest`, `fit`, `label`, `measure`, `commit`, `summarise`; then `export` and `report`.
`process` is what a worker does with them, on the tiles of `tiling`.
"""
