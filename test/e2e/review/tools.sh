#!/bin/sh
# Puts conftest and actionlint into the cache, for the tests of examples/policy and examples/ci.
set -eu
conftest=0.68.0 actionlint=1.7.12
dir=${SLIPWAY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/slipway}/review-tools
if [ ! -x "$dir/bin/conftest" ] || [ ! -x "$dir/bin/actionlint" ]; then
  if command -v micromamba >/dev/null; then
    micromamba create -qy -p "$dir" -c conda-forge "conftest=$conftest" "actionlint=$actionlint"
  else
    GOBIN=$dir/bin go install "github.com/open-policy-agent/conftest@v$conftest"
    GOBIN=$dir/bin go install "github.com/rhysd/actionlint/cmd/actionlint@v$actionlint"
  fi
fi
