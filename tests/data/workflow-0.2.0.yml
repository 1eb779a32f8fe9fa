# `mergebot init` fills this in. Or copy it to .github/workflows/mergebot.yml, and change each place marked CHANGE.
name: mergebot

# Each of these runs the default branch's copy of this file, so a pull request cannot alter what runs.
on:
  issue_comment:
    types: [created]
  workflow_run:
    workflows: [CI] # CHANGE: the name of each of your CI workflows
    types: [completed]
  check_suite:
    types: [completed]
  status:
  issues:
    types: [closed, unlabeled]
  push:
    branches: [main] # CHANGE: your default branch
  schedule:
    - cron: "17 * * * *" # the sweep, which finds whatever an event missed

permissions: {}

jobs:
  mergebot:
    # A job that is skipped costs nothing, and does not displace a pending run.
    # CHANGE: the handles, if you have set others, and your App's own name.
    if: >-
      (github.event_name != 'issue_comment'
        || (contains(github.event.comment.body, '@mergebot') || contains(github.event.comment.body, '@bot'))
        && !(github.event.comment.user.type == 'Bot' && contains(github.event.comment.body, '<!-- mergebot {')))
      && (github.event_name != 'status' || github.event.state != 'pending')
      && (github.event_name != 'issues'
        || github.event.label.name == 'merge blocking'
        || contains(github.event.issue.labels.*.name, 'merge blocking'))
    runs-on: ubuntu-latest
    timeout-minutes: 30
    environment: mergebot # holds the App's key; limit it to the default branch
    concurrency:
      group: mergebot
      cancel-in-progress: false
    steps:
      - uses: actions/create-github-app-token@v2
        id: app
        with:
          app-id: ${{ vars.MERGEBOT_APP_ID }}
          private-key: ${{ secrets.MERGEBOT_PRIVATE_KEY }}
      - uses: OWNER/mergebot@main # CHANGE: where your copy of mergebot lives, pinned to a commit
        with:
          token: ${{ steps.app.outputs.token }}
