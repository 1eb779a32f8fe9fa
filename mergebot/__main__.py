"""`python -m mergebot`, which is how action.yml starts it."""

from mergebot.cli import main

main()
