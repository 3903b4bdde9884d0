"""Chinese Standard Mahjong (MCR) as Botzone runs it."""
