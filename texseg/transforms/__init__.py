"""Image transforms: NSCT, DWT and colour."""
