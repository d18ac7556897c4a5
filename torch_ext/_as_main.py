"""Runs a program in this process as `python` would have, had it been started with that program."""

import builtins
import os
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from types import CodeType, ModuleType, TracebackType
from typing import cast


def _new_main() -> ModuleType:
    """It stays `__main__` to the end, for atexit handlers and late threads."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    return main


def _run_main_module(name: str, set_argv: bool) -> None:
    # What the interpreter itself calls. runpy's public functions take `__main__` back at the end.
    _new_main()
    runpy._run_module_as_main(name, set_argv)  # type: ignore[attr-defined]


def _run_path(script: str) -> None:
    path = os.getcwd() if script == "." else os.path.join(os.getcwd(), script)
    # Under -P, -I or PYTHONSAFEPATH, nothing was put before the standard library.
    is_safe = getattr(sys.flags, "safe_path", sys.flags.isolated)
    if not is_safe:
        del sys.path[0]
    if pkgutil.get_importer(path) is not None:  # A folder or a zip file.
        sys.path.insert(0, path)
        _run_main_module("__main__", set_argv=False)
        return
    if not is_safe:
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    is_compiled = path.endswith(".pyc")
    loader = (SourcelessFileLoader if is_compiled else SourceFileLoader)("__main__", path)
    main = _new_main()
    vars(main).update(__file__=path, __cached__=None, __loader__=loader)
    if is_compiled:
        exec(cast(CodeType, loader.get_code("__main__")), vars(main))
    else:  # get_code would leave a file in __pycache__.
        exec(compile(loader.get_data(path), path, "exec"), vars(main))


def _report_without_our_frames(error: BaseException) -> None:
    """The interpreter still reports the error and sets the exit status, as it does for any."""
    frames, hook = error.__traceback__, sys.excepthook
    while frames is not None and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next

    def report(kind: type[BaseException], value: BaseException, _: TracebackType | None) -> None:
        sys.excepthook = hook
        hook(kind, value.with_traceback(frames), frames)

    sys.excepthook = report


def run_as_main(program: list[str], is_module: bool) -> None:
    """`program` is a script or a module, and then its arguments."""
    try:
        if is_module:
            sys.argv = ["-m", *program[1:]]
            _run_main_module(program[0], set_argv=True)
        else:
            sys.argv = list(program)
            _run_path(program[0])
    except (Exception, KeyboardInterrupt) as error:
        _report_without_our_frames(error)
        raise
