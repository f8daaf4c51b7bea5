"""One image's way, written once.

`steps` takes a `plan` through ingest, fit and label. They write to an `output` in memory, or to one
that is `stored`. `process` makes the plan for an image of a run, and `extras` are further layers.
"""
