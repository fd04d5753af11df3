#!/usr/bin/env bash
# Installs a build elsewhere, and uses all of it from there. Usage: run.sh BUILD_FOLDER
set -euxo pipefail
here=$(realpath "$(dirname "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cmake --install "$1" --prefix "$scratch/prefix" >/dev/null
cd "$scratch"
share=prefix/share/commreplay

prefix/bin/commreplay simulate $share/traces/fsdp-nccl --system h100-sxm >report.txt
grep -q all_gather report.txt
zgrep -q 'SS commreplay generate sweep' prefix/share/man/man1/commreplay.1.gz
test -s $share/proto/result.proto
prefix/bin/commreplay record -o recorded -- cat /proc/self/maps >maps.txt
grep -q prefix/lib/commreplay/libcommreplay-mpi.so maps.txt
test -s prefix/lib/commreplay/libnccl-tuner-commreplay.so
python3 "$here/check_links.py" prefix/share/doc/commreplay

# shellcheck source=/dev/null
source prefix/share/bash-completion/completions/commreplay
completed() {
  COMP_WORDS=(commreplay "$@") COMP_CWORD=$#
  _commreplay
  echo "${COMPREPLY[*]}"
}
[[ $(completed sim) == simulate ]]
[[ $(completed generate s) == sweep ]]
[[ $(completed generate sweep --byt) == --bytes ]]
[[ $(completed replay --mode d) == drained ]]

# With every installed header in it, the example also shows that none needs a missing one.
cp -r $share/examples/predict .
find prefix/include/commreplay -name '*.h' -printf '#include <commreplay/%P>\n' >>predict/predict.cc
cmake -S predict -B predict/build -G Ninja -DCMAKE_PREFIX_PATH="$PWD/prefix" >/dev/null
cmake --build predict/build
predict/build/predict $share/traces/pipeline-param >times.txt
grep -Eq '^h100-sxm +[1-9][0-9.]+ us$' times.txt
test ! -e prefix/include/commreplay/sim/system.h

cmake -S $share/examples/step -B step -G Ninja -DCMAKE_PREFIX_PATH="$PWD/prefix" >/dev/null
cmake --build step
step/step $share/traces/slow-step h100-sxm >step.txt
grep -q 'h100-sxm' step.txt
