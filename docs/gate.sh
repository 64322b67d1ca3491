#!/bin/sh
# Prints what a branch's chart would do to a cluster, as Markdown. It exits with 1 if that should stop the merge.
#
#   gate.sh DUMP RELEASE CHART NAMESPACE BASE [OPTION...]
#
# Run it at the root of the repository. BASE is the branch to merge into, and each OPTION goes to `podfit diff`.
set -eu
dump=$1 release=$2 chart=$3 namespace=$4 base=$5
shift 5
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

git rev-parse --verify --quiet "$base^{commit}" >/dev/null || { echo "no commit $base: fetch it first" >&2; exit 2; }
# A chart that the branch adds has no base.
if git cat-file -e "$base:$chart" 2>/dev/null; then
    git archive "$base" "$chart" | tar -x -C "$work"
    helm template "$release" "$work/$chart" --namespace "$namespace" >"$work/base.yaml" || exit 2
    set -- --base "$work/base.yaml" "$@"
fi
helm template "$release" "$chart" --namespace "$namespace" >"$work/head.yaml" || exit 2
podfit diff "$dump" --head "$work/head.yaml" --namespace "$namespace" -o markdown "$@"
