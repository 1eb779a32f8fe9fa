# yaml-language-server: $schema=mergebot.schema.json
#
# An example of .github/mergebot.yml. Every key is optional: docs/settings.md has the defaults.
# Check your copy with `mergebot check-config`.

handles: [mergebot, bot]          # @mergebot merge, @bot merge
branches: ["release/*"]           # trunks besides the default branch
stable_branch: viable/strict      # follows the newest trunk commit whose required checks passed

approvals:
  count: 1                        # from writers; .github/merge_rules.yaml replaces this
  same_change_only: false         # true: an edit voids an approval, and a pure rebase does not

release_notes:
  required: true
  prefix: "release notes:"
  exempt: ["topic: not user facing"]

checks:                           # globs on "Workflow / job", or on a status's name
  required: ["CI / test*", "CI / lint"]
  ignored: ["Labeler"]            # a workflow's name stands for all its jobs
  unstable: ["Nightly / *"]       # shown, but neither awaited nor blocking
  never_excuse: ["CI / lint"]     # blocks even if trunk fails in the same way
  cla: [EasyCLA]                  # must pass even under `merge -f`
  excuse_untested: []
  max_excused: 10
  max_age: 7d
  retries: 1                      # of a job that failed for a reason outside the code
  timeout: 6h
  patterns: ['^SCHEMA ERROR: .+'] # failure lines of your own tools

labels:
  open: ["module: *"]             # an author without write access may set these
  by_path:
    "release notes: docs": ["docs/**", "-docs/conf.py"]
    "module: build": ["CMakeLists.txt", "cmake/"]
  by_title:
    bug: ['(?i)^fix\b']
  cc:
    "module: build": [alice, acme/build-team]

ciflow:
  labels: ["ciflow/*"]            # the tag ciflow/NAME/<number> follows the head
  on_merge:
    ciflow/trunk: ["Trunk / *"]   # `merge` adds the label and waits for these jobs

codev:
  check: Internal Changes Check   # awaited if the description has `Differential Revision:`

landing:
  method: auto                    # push: never use GitHub's squash merge

bots: [renovate]                  # their commands count as a writer's

queue:
  always: false                   # true: test every merge on top of trunk first
  parallel: 5
  batch: 1

trunk:
  on_break: report                # revert: also revert the change that broke trunk
  probes: 4
  max_reverts: 3

links:                            # shown in the status comment
  Docs preview: https://docs.example.com/pull/{number}/
