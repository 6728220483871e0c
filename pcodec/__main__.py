"""`python -m pcodec`, which is how `torchrun` starts it."""

from pcodec.cli import main

main()
