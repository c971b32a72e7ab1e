"""Gram matrices, their factors and roots, rank and exact arithmetic. Nothing here knows any statistics."""
