"""Positions as pictures, the replay page, and play in the browser."""
