"""The Zarr store, as docs/store.md describes it.

`schema` declares a result's `arrays`, which lie in a `bucket`. The `writer` holds the `lock` and
commits them to the `journal`, from which `catalog`, `results` and `status` read.
`debris` says what may be deleted, and `verify` checks a result against its checksums.
"""
