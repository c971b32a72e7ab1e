"""Typed rows, however they are held, and the first pass over them."""
