apiVersion: v2
name: texseg
description: A Dask cluster that segments an archive of images on a schedule
version: 0.1.0
appVersion: 0.1.0
