#!/bin/sh
# The life of examples/small, on a copy. Run it with `make demo`, or under `slipway-sandbox run`.
set -eu
case ${SLIPWAY_GOOGLE_ENDPOINT-} in
http://127.*) ;;
*) echo "This runs only in the sandbox: use make demo." >&2 && exit 1 ;;
esac
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The sandbox's default version is older than the example's, since it can be had without a long build.
sed "/kubernetes_version/s/\".*\"/\"${KUBERNETES:-1.34.3}\"/" "$(dirname "$0")/small/cluster.hcl" >"$work/cluster.hcl"
cd "$work"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}
fail() { echo "demo: $*" >&2 && exit 1; }

show slipway plan
printf '\n$ slipway apply --auto-approve\n'
slipway apply --auto-approve >applied.txt
sed -n '/^Done in/,$p' applied.txt

slipway kubeconfig >admin.conf
export KUBECONFIG="$work/admin.conf"
show kubectl get nodes
[ "$(kubectl get nodes --no-headers | grep -cw Ready)" = 3 ] || fail "three nodes should be Ready"
show slipway plan --detailed-exitcode

printf '\n# Someone opens a rule to the internet by hand.\n'
curl -fsS --noproxy '*' -o /dev/null -X PATCH -H 'Content-Type: application/json' -d '{"sourceRanges": ["0.0.0.0/0"]}' \
  "$SLIPWAY_GOOGLE_ENDPOINT/compute/v1/projects/demo-project/global/firewalls/demo-web"
status=0
show slipway drift || status=$?
[ "$status" = 2 ] || fail "drift should find the edit"
show slipway apply --auto-approve
show slipway drift

printf '\n# Open another port, and give the workers another label, which needs no new machine.\n'
sed -i.old -e 's/"80", "443"/"80", "443", "8443"/' -e 's/tier = "general"/tier = "general", team = "web"/' cluster.hcl
status=0
show slipway plan --detailed-exitcode || status=$?
[ "$status" = 2 ] || fail "the edit should show in the plan"

show slipway destroy --auto-approve
show slipway-sandbox inventory
[ -z "$(slipway-sandbox inventory)" ] || fail "the project should be empty"
echo "The project is empty."
