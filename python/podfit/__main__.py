"""The `podfit` command."""

import signal
import sys

from . import _native


def main() -> None:
    # Python's own handler would only take note of Ctrl-C, until the command had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.run_command(sys.argv))


if __name__ == "__main__":
    main()
