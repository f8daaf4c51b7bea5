"""Clustering and cluster validity."""
