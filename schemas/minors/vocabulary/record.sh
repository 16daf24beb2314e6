#!/usr/bin/env bash
# record.sh VERSION: writes 1.NN.txt, from what the cached programs of that Kubernetes version and its etcd say that they take.
set -eu
export LC_ALL=C
cd "$(dirname "$0")"
version=$1 root=../../..
if (($# == 1)); then # The one step that needs the network comes first.
  module=$(mktemp -d)
  trap 'rm -rf "$module"' EXIT
  cp kubelet_fields.go.in "$module/main.go"
  (cd "$module" && go mod init fields && go get "k8s.io/kubelet@v0${version#1}" &&
    CGO_ENABLED=0 go run -mod=mod -gcflags=all=-dwarf=false . >fields)
  $root/test/offline.sh ./record.sh "$version" "$module/fields" >"$module/recorded"
  cp "$module/recorded" "${version%.*}.txt"
  exit
fi
bin=$(dirname "$($root/bin/slipway-sandbox tools --kubernetes-version "$version" --path kubelet)")
etcd=$($root/bin/slipway-sandbox tools --kubernetes-version "$version" --path etcd)
work=$(mktemp -d) port=$((20000 + RANDOM % 10000))
trap 'kill -9 $(jobs -p) 2>/dev/null; rm -rf "$work"' EXIT
section() { printf '\n[%s]\n' "$1"; sort -u | tr '\n' ' ' | fold -s -w 140 | sed 's/ $//'; echo; }
words() { tr -s ', ' '\n' | grep .; }

openssl genrsa -out "$work/key" 2048 2>/dev/null
echo 'token,admin,admin,system:masters' >"$work/tokens"
"$etcd" --data-dir "$work/etcd" --listen-client-urls "http://127.0.0.1:$((port + 1))" --advertise-client-urls "http://127.0.0.1:$((port + 1))" \
  --listen-peer-urls "http://127.0.0.1:$((port + 2))" >/dev/null 2>&1 &
"$bin/kube-apiserver" --etcd-servers "http://127.0.0.1:$((port + 1))" --bind-address 127.0.0.1 --secure-port "$port" --cert-dir "$work" \
  --advertise-address 192.0.2.1 --service-account-issuer local --service-account-key-file "$work/key" --service-account-signing-key-file "$work/key" \
  --token-auth-file "$work/tokens" --runtime-config api/all=true --feature-gates AllAlpha=true,AllBeta=true >/dev/null 2>&1 &
api() { curl -fsk --noproxy '*' --retry 300 --retry-delay 1 --retry-all-errors -H 'Authorization: Bearer token' "https://127.0.0.1:$port$1"; }
api /readyz >/dev/null

echo "# What $("$bin/kube-apiserver" --version) and etcd $("$etcd" --version | awk '{ print $3; exit }') take. record.sh writes this file."
for program in kube-apiserver kube-controller-manager kube-scheduler kubelet; do
  "$bin/$program" --help | sed -nE 's/^ {2,6}(-[a-z], )?--([a-z][-_a-z0-9]*)( ([^ ]+))?(  .*)?$/\2=\4/p' | tr _ - |
    sed -E 's/=$/=bool/; s/=Level$/=int32/; s/=float32$/=float/; /=(bool|int|int32|float|duration|ip|quantity|portRange)$/!s/=.*//' | section $program
done

# etcd's help has no types, but it parses its flags before it prints its version.
"$etcd" --help 2>&1 | sed -nE 's/^ {2}--([a-z][-a-z0-9]*).*/\1/p' | while read -r flag; do
  takes() { "$etcd" "--$flag=$1" --version >/dev/null 2>&1; }
  if takes x; then echo "$flag"
  elif takes true; then echo "$flag=bool"
  elif takes 1s; then echo "$flag=duration"
  elif takes 0.5; then echo "$flag=float"
  elif takes -2; then echo "$flag=int"
  elif takes 2; then echo "$flag=uint"
  elif ! "$etcd" "--$flag=x" --version 2>&1 | grep -q 'not defined'; then echo "$flag"
  fi
done | section etcd

# Only the metrics name the gates that are past beta, and only an error says which are locked.
api /metrics | sed -nE 's/^kubernetes_feature_enabled\{name="([^"]+)".*/\1/p' >"$work/gates"
for on in true false; do
  "$bin/kube-apiserver" --feature-gates "$(sed "s/$/=$on/" "$work/gates" | paste -sd,)" 2>&1 |
    grep -oE 'gate \w+ to \w+, feature is locked to \w+' | awk '{ print $2 "=" $NF }'
done >"$work/locked"
{ cat "$work/locked"; cut -d= -f1 "$work/locked" | grep -vxFf - "$work/gates"; } | section 'feature gate'

"$bin/kube-apiserver" --help | sed -nE 's/.*--enable-admission-plugins .*list of admission plugins: ([^.]*)\..*/\1/p' | words | section 'admission plugin'

# A version that is compiled in may be named, although it is no longer served.
groups=$(api /apis | grep -oE '"name": ?"[^"]+"' | cut -d'"' -f4)
grep -aoE 'k8s.io/(kubernetes|kube-aggregator|apiextensions-apiserver)/pkg/apis/[a-z]+/v[0-9][0-9a-z]*\.' "$bin/kube-apiserver" |
  sed -E 's|.*/apis/(apiserver)?||; s/\.$//' | sort -u | while IFS=/ read -r group version; do
  printf '%s\n' "$groups" extensions | sed -nE "s|^$group(\..*)?$|&/$version|p"
done | section 'API version'

api /apis | grep -oE '"groupVersion": ?"[^"]+(alpha|beta)[0-9]+"' | cut -d'"' -f4 | sort -u | while read -r served; do
  api "/apis/$served" | grep -oE '"kind": ?"[^"]+"' | cut -d'"' -f4 | sed -n "/^APIResourceList$/!s|^|$served/|p"
done | section kind

section 'kubelet field' <"$2"

# Most controllers also have an older name, which the help leaves out.
{
  "$bin/kube-controller-manager" --help | sed -n 's/.*All controllers: //p'
  echo attachdetach bootstrapsigner cloud-node-lifecycle clusterrole-aggregation cronjob csrapproving csrcleaner csrsigning daemonset deployment \
    disruption endpoint endpointslice endpointslicemirroring ephemeral-volume garbagecollector horizontalpodautoscaling job namespace nodeipam \
    legacy-service-account-token-cleaner nodelifecycle persistentvolume-binder persistentvolume-expander podgc pv-protection pvc-protection \
    replicaset replicationcontroller resource-claim-controller resourcequota root-ca-cert-publisher route service serviceaccount \
    serviceaccount-token statefulset storage-version-gc tokencleaner ttl ttl-after-finished
} | words >"$work/controllers"
"$bin/kube-controller-manager" --kubeconfig "$work/none" --controllers "no-such,$(paste -sd, "$work/controllers")" 2>&1 |
  grep -oE '[-a-z]+\\?" is not in the list' | grep -oE '^[-a-z]+' | grep -vxFf - "$work/controllers" | section controller

"$etcd" --help 2>&1 | sed -nE 's/^ +(\w+)=true\|false .*/\1/p' | section 'etcd feature gate'
