"""What the games share: tiles, distance, views, the turn engine and batching."""
