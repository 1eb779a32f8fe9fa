# `mergebot init` fills this in. Or copy it and mergebot-relay.yml to .github/workflows, and change each CHANGE.
name: mergebot

# Each of these runs the default branch's copy of this file, so a pull request cannot alter what runs.
on:
  issue_comment:
    types: [created, edited, deleted]
  workflow_run:
    workflows: [CI, mergebot relay] # CHANGE: the name of each of your CI workflows
    types: [completed]
  check_suite:
    types: [completed]
  status:
  issues:
    types: [labeled, unlabeled, closed, reopened, edited, deleted, transferred]
  push:
    branches: [main] # CHANGE: your default branch
  schedule:
    - cron: "17 * * * *" # the sweep, which finds whatever an event missed

permissions: {}

jobs:
  bot: # a job named `mergebot` would satisfy a rule that requires the check of that name
    # A job that is skipped costs nothing. It is skipped for:
    # - the bot's own comments, and other comments that do not name it;
    # - a pending status, and the bot's own push;
    # - an issue that is no freeze, disables no test, marks no job unstable and has nobody to notify;
    # - the relay, when it has nothing to tell;
    # - the CI of a pull request's head that a push has replaced.
    # CHANGE: the handles, if you have set others, your App's own name, and add the labels of `labels.cc`.
    if: >-
      (github.event_name != 'issue_comment'
        || !(github.event.sender.type == 'Bot' && contains(github.event.comment.body, '<!-- mergebot {'))
        && (github.event.comment.user.login == 'mergebot[bot]'
          || contains(github.event.comment.body, '@mergebot') || contains(github.event.comment.body, '@bot')
          || contains(github.event.changes.body.from, '@mergebot') || contains(github.event.changes.body.from, '@bot')))
      && (github.event_name != 'status' || github.event.state != 'pending')
      && (github.event_name != 'push' || github.event.sender.login != 'mergebot[bot]')
      && (github.event_name != 'issues'
        || contains(fromJSON('["merge blocking", "skipped", "unstable"]'), github.event.label.name)
        || contains(github.event.issue.labels.*.name, 'merge blocking')
        || contains(github.event.issue.labels.*.name, 'skipped')
        || contains(github.event.issue.labels.*.name, 'unstable'))
      && (github.event.workflow_run.path != '.github/workflows/mergebot-relay.yml'
        || github.event.workflow_run.display_title != 'Nothing to do')
      && (github.event.workflow_run.event != 'pull_request'
        || github.event.workflow_run.path == '.github/workflows/mergebot-relay.yml'
        || github.event.workflow_run.head_repository.id != github.event.repository.id
        || !github.event.workflow_run.pull_requests[0]
        || contains(github.event.workflow_run.pull_requests.*.head.sha, github.event.workflow_run.head_sha))
    runs-on: ubuntu-latest
    timeout-minutes: 30
    environment: mergebot # holds the App's key; limit it to the default branch
    concurrency: # on the job, where one that is skipped does not displace one that is pending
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
