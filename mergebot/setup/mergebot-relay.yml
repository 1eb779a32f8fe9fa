# Tells mergebot of reviews and labels. Those events run the pull request's copy of a workflow, which must not get the
# App's key. So this one does nothing: its end starts the bot's workflow, and its title says where to look.
name: mergebot relay

on:
  pull_request_review:
    types: [submitted, edited, dismissed]
  pull_request:
    types: [labeled, unlabeled, ready_for_review]

# There is nothing to do for a review that only comments, for the bot's own labels, or for labels after the close.
# CHANGE: the handles, if you have set others, and your App's own name.
run-name: >-
  ${{ (github.event.review.state != 'commented'
      && github.event.sender.login != 'mergebot[bot]' && github.event.pull_request.state != 'closed'
    || contains(github.event.review.body, '@mergebot') || contains(github.event.review.body, '@bot')
    || contains(github.event.changes.body.from, '@mergebot') || contains(github.event.changes.body.from, '@bot'))
  && format('Look at #{0}', github.event.pull_request.number) || 'Nothing to do' }}

permissions: {}

jobs:
  relay:
    if: github.event_name == 'never' # a job that is skipped takes no runner, and costs nothing
    runs-on: ubuntu-latest
    steps:
      - run: "true"
