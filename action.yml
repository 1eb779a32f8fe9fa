name: mergebot
description: Land pull requests and ghstack stacks from a comment, past the failures that trunk already has.
branding: {icon: git-merge, color: purple}

inputs:
  token:
    description: An installation token of your GitHub App. The workflow's own token is enough for a trial, which lands nothing.
    required: true
  signing-key:
    description: An SSH or GPG private key, for a trunk that requires signed commits.
    default: ""
  committer:
    description: "`Name <email>` of the account that holds the signing key."
    default: ""
  python:
    description: Python 3.11 or later, with pip.
    default: python3
  command:
    description: The path of a mergebot that the runner has already. With it, nothing is installed.
    default: ""

runs:
  using: composite
  steps:
    # This step does not get the token. Every package is pinned, and none is built. Nothing comes from a cache or from
    # the working folder, where a pull request's CI may have written. pip fetches only uv, which is ten times as quick.
    - name: Install mergebot
      if: inputs.command == ''
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        "$PYTHON" -I -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Set the python input to Python 3.11 or later.")'
        # Given only a name, uv would look for that Python in the working folder's .venv.
        python=$("$PYTHON" -I -c 'import sys; print(sys.executable)')
        home="$RUNNER_TEMP/mergebot"
        pinned=(--quiet --no-deps --only-binary :all: --no-cache-dir --constraint "$GITHUB_ACTION_PATH/deploy/constraints.txt")
        rm -rf "$home"
        mkdir -p "$home/packages"
        cp -R "$GITHUB_ACTION_PATH/mergebot" "$home/packages"
        "$python" -I -m compileall -q "$home/packages" &
        "$python" -I -m pip install "${pinned[@]}" --disable-pip-version-check --target "$home/uv" uv
        "$home/uv/bin/uv" pip install "${pinned[@]}" --no-config --system-certs --python "$python" \
          --target "$home/packages" --requirement "$GITHUB_ACTION_PATH/deploy/action-packages.txt"
        wait

    # The event reaches mergebot as a file, so none of its text is ever part of a shell line.
    - name: Run mergebot
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        MERGEBOT_SIGNING_KEY: ${{ inputs.signing-key }}
        MERGEBOT_COMMITTER: ${{ inputs.committer }}
        COMMAND: ${{ inputs.command }}
        PYTHON: ${{ inputs.python }}
      run: |
        export MERGEBOT_CACHE_DIR="${MERGEBOT_CACHE_DIR:-$RUNNER_TEMP/mergebot-cache}"
        if [[ -n $COMMAND ]]; then
          "$COMMAND" action
        else
          # -P and -S keep the working folder and the runner's own packages from being imported.
          PYTHONPATH="$RUNNER_TEMP/mergebot/packages" "$PYTHON" -P -S -m mergebot.cli action
        fi
