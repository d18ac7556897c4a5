"""What a process does at import, because its parent or its user has set a variable."""

import os

from _torch_ext_autoload import ENABLE, is_wanted, warning_instead_of_failing

from ._override import enable
from ._profile import write_journal
from ._watch import JOURNAL


def follow_variables() -> None:
    with warning_instead_of_failing():
        if is_wanted():
            value = os.environ[ENABLE].strip()
            enable(None if value == "1" else value)
        # A process may start after the report has been made, and its file removed.
        if os.path.exists(path := os.environ.get(JOURNAL, "")):
            write_journal(path)
