"""Hangzhou Mahjong: wild whites, self-drawn wins, baotou and piao."""
