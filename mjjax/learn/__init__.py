"""Training sets, losses and trainers."""
