"""Writing a file whole or not at all."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sureline.errors import SurelineError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_output(path: PathLike) -> Iterator[Path]:
    """Yield a draft to write. It replaces `path` only if the block finishes."""
    with _draft_for(path) as (draft, target):
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)


def check_writable(path: PathLike) -> None:
    """Refuse an output that cannot be written, before any work is spent on it. Only trying can tell."""
    with _draft_for(path):
        pass


@contextmanager
def _draft_for(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """An empty file beside the real place of `path`, and that place."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".sureline-{secrets.token_hex(6)}{target.suffix}"
    try:
        if not target.parent.is_dir():
            raise SurelineError(f"Cannot write {path}: its folder does not exist. Make it, or choose another.")
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(target.stat().st_mode):
                raise SurelineError(f"Cannot write {path}: it is a folder or a device. Give a file name.")
            if not os.access(target, os.W_OK):
                raise SurelineError(f"Cannot write {path}: permission denied. Choose another place.")
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)  # a private file stays private
        yield draft, target
    except OSError as error:
        reason = error.strerror or error
        raise SurelineError(f"Cannot write {path}: {reason}. Choose another place, or make room there.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike]) -> None:
    """Refuse outputs that are unwritable, or that would overwrite an input or one another."""
    sources = [Path(source) for source in inputs if Path(source).exists()]
    taken: set[Path] = set()
    for output in filter(None, outputs):
        check_writable(output)
        target = Path(output).resolve()
        if target.exists() and any(target.samefile(source) for source in sources):
            raise SurelineError(f"{output} is an input, and writing would overwrite it. Choose another name.")
        if target in taken:
            raise SurelineError(f"Two outputs are both named {output}. Give each its own name.")
        taken.add(target)
