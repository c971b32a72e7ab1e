"""Compile the catalogues whenever the package is built, from a folder or a git URL."""

from pathlib import Path

from babel.messages.frontend import CommandLineInterface
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileCatalogues(BuildHookInterface):
    def initialize(self, version, build_data):
        folder = Path(self.root, "src/sureline/locale")
        if CommandLineInterface().run(["pybabel", "compile", "--domain", "sureline", "--directory", str(folder)]):
            raise RuntimeError("A catalogue has errors.")
