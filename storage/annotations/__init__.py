"""Read what users draw and paint, for masks, truth and examples alike.

`finding` gives each image its file. A file is a raster, which `maps` reads, or a `drawing` of
shapes, which `geojson`, `layers` or `imagej` reads and `classes` names. `placing` puts either on an
image's pixels, with `shapes` and `coordinates`. `masks` applies the result to an image.
"""
