#!/bin/sh
# tools.sh [opentofu] [gcloud] [helm] puts those clients into the cache, from conda-forge. With no argument it gets all.
set -eu
cache=${SLIPWAY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/slipway}

get() {
  dir=$cache/$1 program=$2
  shift 2
  [ ! -x "$dir/bin/$program" ] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "$program comes from conda-forge: install micromamba, and run this again" >&2
    exit 1
  fi
  micromamba create -qy -p "$dir" -c conda-forge "$@"
}

[ $# -gt 0 ] || set -- opentofu gcloud helm
for client; do
  case $client in
  opentofu) get opentofu tofu opentofu=1.11.5 terraform-provider-google=7.33.0 ;;
  gcloud) get gcloud gcloud google-cloud-sdk=588.0.0 ;;
  helm) get helm helm kubernetes-helm=4.2.0 ;;
  *) echo "$client is not a client: name opentofu, gcloud or helm" >&2 && exit 1 ;;
  esac
done
