"""The stages and their Dask work.

The flow calls `stages`. `run` walks each image through the steps, each of which has its file:
`discover`, `ingest`, `fit`, `label`, `measure`, `commit`, `summarise`; then `export` and `report`.
`image` joins the steps of one image into a script, on the tiles of `tiling`. `check` and `repair`
verify and mend a store.
"""
