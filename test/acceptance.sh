#!/usr/bin/env bash
# acceptance.sh PROJECT ZONE API_ACCESS runs the cases that need no sandbox on a cluster of their own, and then destroys it.
set -euo pipefail
cd "$(dirname "$0")/.."
project=$1 zone=${2:-us-central1-a} access=${3:-0.0.0.0/0}
if [[ ! $project$zone$access =~ ^[a-z0-9.:/-]+$ || -z $project ]]; then
  echo "Name a project, and at most one zone and range: make acceptance PROJECT=my-project API_ACCESS=203.0.113.10" >&2 && exit 1
fi
export SLIPWAY_TEST_BIN=$PWD/bin/slipway ACCEPTANCE_DIR=$PWD/.slipway/acceptance/$project

# The folder outlasts the run, since its state is what leads to a cluster that could not be destroyed.
mkdir -p "$ACCEPTANCE_DIR"
sed -e 's/^cluster "demo"/cluster "acceptance"/' -e "s|demo-project|$project|" -e "s|\"us-central1\"|\"${zone%-*}\"|" \
  -e "s|us-central1-a|$zone|" -e "s|203.0.113.0/24|$access|" examples/small/cluster.hcl >"$ACCEPTANCE_DIR/cluster.hcl"
bin/slipway -C "$ACCEPTANCE_DIR" validate
echo "Making the cluster acceptance in $project, with its API open to $access."

clean_up() {
  if bin/slipway -C "$ACCEPTANCE_DIR" destroy --auto-approve --delete-volumes; then
    rm -r "$ACCEPTANCE_DIR"
  else
    echo "The cluster is not gone. Try again with: bin/slipway -C $ACCEPTANCE_DIR destroy" >&2 && exit 1
  fi
}
trap clean_up EXIT
go test -tags=e2e,acceptance -v -count=1 -timeout=2h -run '^TestAcceptance$' ./test/e2e/machine
