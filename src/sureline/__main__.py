"""`python -m sureline`."""

from sureline.cli import main

main()
