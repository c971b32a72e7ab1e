"""The model file: its schema, its migrations, and reading and writing it."""

from sureline.storage.file import load_model, save_model

__all__ = ["load_model", "save_model"]
