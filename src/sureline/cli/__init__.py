"""The command line. A job loads only when its command runs, so that --help is instant."""

from sureline.cli.app import main

__all__ = ["main"]
