"""The static HTML report: one page with a row for each image, and a sheet that a row opens."""
