"""Image readers, the Zarr store and exports."""
