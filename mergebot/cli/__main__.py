"""`python -m mergebot.cli`, which is how action.yml starts it."""

from mergebot.cli import main

main()
