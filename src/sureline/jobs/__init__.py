"""What a user can ask for. A front door turns its input into one of these calls, and shows the result.

Each name loads its module when it is first used, so a command pays only for the jobs that it runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_NAMES = {
    "data": "Data Files Model ReadOptions Spec listening",
    "looking": "Overview changing_within label_text overview parse_formula same_terms shown_cells",
    "lessons": "LessonState first_picks lesson_menus lesson_screen lesson_sheet",
    "memory": "InMemory data_of",
    "fitting": "Draft Fit Outputs check_can_update compare draft equivalents finished fitted load replay "
    "reopened save summary update",
    "questions": "averages estimate evaluate invert predict predictions random_effects residuals write_residuals",
}

if TYPE_CHECKING:
    from sureline.fitting.draft import Draft as Draft
    from sureline.jobs.data import *  # noqa: F403
    from sureline.jobs.fitting import *  # noqa: F403
    from sureline.jobs.lessons import *  # noqa: F403
    from sureline.jobs.looking import *  # noqa: F403
    from sureline.jobs.memory import *  # noqa: F403
    from sureline.jobs.questions import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f"{__name__}.{module}"), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
