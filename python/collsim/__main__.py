"""Hands the process over to the `collsim` program that the package brings."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores it, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "collsim", ["collsim", *sys.argv[1:]])


if __name__ == "__main__":
    main()
