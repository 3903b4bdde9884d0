"""Weights on disk, and BatchNorm folding."""
