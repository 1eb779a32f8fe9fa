# An example of .github/merge_rules.yaml. docs/merge-rules.md explains the format.
# One rule must cover every path that a pull request changes, and have an approval from one of its approvers.

- name: Documentation
  patterns:
    - docs/                       # a folder, at any depth below it
    - "*.md"                      # at the top only; "**/*.md" is anywhere
    - -docs/conf.py               # a leading minus excludes
  approved_by: [alice, acme/docs] # people, and teams as org/team
  mandatory_checks_name: [Docs]   # some job's name must hold each of these

- name: Pinned dependencies
  patterns: [.ci/pins/*.txt]
  approved_by: []                 # no approval is needed
  mandatory_checks_name: [CI / test]
  ignore_flaky_failures: false    # so those jobs must really pass: nothing is excused

- name: Maintainers
  patterns: ["*"]                 # everything
  approved_by: [acme/maintainers]
  mandatory_checks_name: [CI / test, CI / lint]
