"""The stages and their Dask work."""
