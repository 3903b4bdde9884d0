"""Readers for recorded MCR games."""
