"""Compile the catalogues whenever the package is built, from a folder or a git URL."""

from pathlib import Path

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileCatalogues(BuildHookInterface):
    def initialize(self, version, build_data):
        for path in Path(self.root, "src/sureline/locale").glob("*/LC_MESSAGES/*.po"):
            with path.open("rb") as file:
                catalogue = read_po(file, abort_invalid=True)
            for message in catalogue:
                message.flags.discard("python-format")  # Babel takes the "% i" of "95% interval" for a field
            if errors := [f"{message.id!r}: {found[0]}" for message, found in catalogue.check()]:
                raise RuntimeError("\n".join([f"{path} has errors.", *errors]))
            with path.with_suffix(".mo").open("wb") as file:
                write_mo(file, catalogue)
