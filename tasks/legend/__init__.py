"""One legend for many images: learn it alone or from examples, and edit it in a store."""
