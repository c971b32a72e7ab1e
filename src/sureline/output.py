"""Writing files whole or not at all, temporary folders, and the errors of reading and writing in plain words."""

import errno
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from sureline.errors import SurelineError
from sureline.interrupts import cleaning_up
from sureline.language import N_, _

PathLike = str | os.PathLike[str]

_held: ContextVar[ExitStack | None] = ContextVar("held", default=None)


@contextmanager
def outputs_together() -> Iterator[None]:
    """Hold back every file written inside, until the whole block has succeeded.

    They take their places in reverse order. So write first the one that a retry must find unchanged, such as a model.
    """
    with ExitStack() as held:
        token = _held.set(held)
        try:
            yield
        finally:
            _held.reset(token)


@contextmanager
def atomic_output(path: PathLike) -> Iterator[Path]:
    """Yield a draft to write. It replaces `path` only if the block finishes, and any `outputs_together` around it."""
    with ExitStack() as own:
        draft = own.enter_context(_draft_for(path))
        with _writable(path):
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        if held := _held.get():
            held.push(own.pop_all())


@contextmanager
def _draft_for(path: PathLike, is_trial: bool = False) -> Iterator[Path]:
    """An empty file beside the real place of `path`, which takes that place if the block finishes.

    Its name is at least as long, since Windows refuses a name that is too long only when the file is made.
    """
    target = Path(os.path.realpath(path))
    draft = target.parent / (f".sureline-{secrets.token_hex(6)}".ljust(len(target.stem), "_") + target.suffix)

    def discard() -> None:
        with suppress(OSError):
            draft.unlink()

    with cleaning_up(discard):
        with _writable(path):
            _check_place(path, target)
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)  # a private file stays private
        yield draft
        if not is_trial:
            with _writable(path):
                draft.replace(target)


def _check_place(path: PathLike, target: Path) -> None:
    if not target.parent.is_dir():
        raise SurelineError(_("Cannot write {path}: its folder does not exist. Make it, or choose another.", path=path))
    with suppress(FileNotFoundError):
        if not stat.S_ISREG(target.stat().st_mode):
            raise SurelineError(_("Cannot write {path}: it is a folder or a device. Give a file name.", path=path))
        if not os.access(target, os.W_OK):
            raise SurelineError(_("Cannot write {path}: permission denied. Choose another place.", path=path))


def temporary_folder(cleanup: ExitStack) -> Path:
    """Readable by this user only, and removed when `cleanup` closes, whatever the reason."""
    folder = tempfile.TemporaryDirectory(prefix="sureline-")
    cleanup.enter_context(cleaning_up(folder.cleanup))
    return Path(folder.name)


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike]) -> None:
    """Refuse outputs that are unwritable, or that would overwrite an input or one another."""
    sources = [Path(source) for source in inputs if Path(source).exists()]
    taken: set[Path] = set()
    for output in filter(None, outputs):
        with _draft_for(output, is_trial=True):  # only trying can tell
            pass
        target = Path(output).resolve()
        if target.exists() and any(target.samefile(source) for source in sources):
            raise SurelineError(
                _("{path} is an input, and writing would overwrite it. Choose another name.", path=output)
            )
        if target in taken:
            raise SurelineError(_("Two outputs are both named {path}. Give each its own name.", path=output))
        taken.add(target)


def readable(file: PathLike) -> AbstractContextManager[None]:
    return _explained(N_("Cannot read {file}: {reason}. Check the name and the folder."), file=file)


def _writable(path: PathLike) -> AbstractContextManager[None]:
    return _explained(N_("Cannot write {path}: {reason}. Choose another place, or make room there."), path=path)


def needing_room() -> AbstractContextManager[None]:
    sentence = N_(
        "Cannot write to the temporary folder {folder}: {reason}. Make room there, or set TMPDIR to a folder with more."
    )
    return _explained(sentence, folder=tempfile.gettempdir())


@contextmanager
def _explained(sentence: Callable[..., str], **fields: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SurelineError(sentence(reason=reason_for(error), **fields)) from None


def reason_for(error: OSError) -> str:
    """Python words the system's errors in English, whatever the locale."""
    common = {
        errno.ENOENT: _("there is no such file or folder"),
        errno.EACCES: _("permission is denied, or another program has it open"),
        errno.EISDIR: _("it is a folder"),
        errno.ENOSPC: _("the disk is full"),
        errno.EROFS: _("the disk is read-only"),
    }
    return common.get(error.errno or 0, error.strerror or str(error))
