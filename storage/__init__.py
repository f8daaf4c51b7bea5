"""Files: `readers` for images, the Zarr `store`, `exports`, the `report`, and a saved `model`."""
