#!/usr/bin/env bash
# tagged.sh TAGS [FLAG...] runs go test on just those tests that the build tags add.
set -euo pipefail
cd "$(dirname "$0")/.."

test_files() {
  go list "$@" -f '{{range .TestGoFiles}}{{$.Dir}}/{{println .}}{{end}}{{range .XTestGoFiles}}{{$.Dir}}/{{println .}}{{end}}' ./... | sort
}

plain=$(test_files)
added=$(test_files -tags="$1" | comm -13 <(echo "$plain") - | grep .)
mapfile -t files <<<"$added"
# The longest starts first.
mapfile -t packages < <(dirname "${files[@]}" | sort -u | awk '{ print !/e2e\/machine$/, $0 }' | sort | cut -d' ' -f2-)
names=$(sed -n 's/^func \(Test[[:alnum:]_]*\)(.* \*testing\.T).*/\1/p' "${files[@]}" | paste -sd '|')
exec go test -tags="$1" -run="^($names)\$" "${@:2}" "${packages[@]}"
