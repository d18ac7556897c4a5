"""run --report: waits for the program, and then reports what all its processes have recorded."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from typing import NoReturn

JOURNAL = "_TORCH_EXT_JOURNAL"  # The variable that names the file: see override/journal.h.
_JOURNAL_BYTES = 2 << 20


def _run_to_its_end(command: list[str], variables: dict[str, str]) -> int:
    """Returns the status. Signals reach the program as if it had this process's number."""
    set_signal_at_parents_death = 1
    prctl = ctypes.CDLL(None).prctl
    awaited = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
    awaited |= {signal.SIGUSR1, signal.SIGUSR2, signal.SIGCHLD}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)

    def prepare() -> None:
        prctl(set_signal_at_parents_death, int(signal.SIGKILL))
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    program = subprocess.Popen(command, env=variables, close_fds=False, preexec_fn=prepare)
    while program.poll() is None:
        received = signal.sigtimedwait(awaited, 1)
        # A positive code is the kernel's, and a terminal's Ctrl-C has reached the program too.
        if received is not None and received.si_code <= 0:
            program.send_signal(received.si_signo)
    while signal.sigtimedwait(awaited, 0):  # Those were meant for the program.
        pass
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return program.returncode


def _end_as(status: int) -> NoReturn:
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would overwrite the program's.
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status)


def run_and_report(command: list[str], variables: dict[str, str]) -> NoReturn:
    with tempfile.NamedTemporaryFile(prefix="torch_ext") as journal:
        journal.write(bytes(_JOURNAL_BYTES))
        journal.flush()
        start = time.perf_counter()
        status = _run_to_its_end(command, variables | {JOURNAL: journal.name})
        seconds = time.perf_counter() - start

        from ._profile import Profile  # These import torch.
        from ._report import report

        text = report(Profile.of_journal(journal.name), seconds, with_tally=True)
    print(text, file=sys.stderr, flush=True)
    _end_as(status)
