"""The `opsplit` command."""

import os
import signal
import sys

from . import _native


def main() -> int:
    # Python's handler only sets a flag, which the command would never look at.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A worker imports what this process does, and nothing else from the current folder.
    again = f"import sys; sys.path[:] = {sys.path!a}; from opsplit.__main__ import main; sys.exit(main())"
    return _native.command(sys.argv, sys.executable, ["-c", again], [os.path.abspath(entry) for entry in sys.path])


if __name__ == "__main__":
    sys.exit(main())
