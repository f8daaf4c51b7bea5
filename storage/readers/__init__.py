"""Image readers."""
