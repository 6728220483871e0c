"""The command's entry, also as `python -m pcodec`, which is how `torchrun` starts it."""

import sys


def main() -> None:
    try:
        from pcodec import cli

        cli.main()
    except KeyboardInterrupt:  # while the modules load
        sys.exit(130)


if __name__ == "__main__":
    main()
