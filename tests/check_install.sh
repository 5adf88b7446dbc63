#!/usr/bin/env bash
# Installs a wheel of the working tree, then the last commit through git+file://, and runs the demo
# with each from an empty folder. Both borrow their dependencies from the given Python.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python=$("${1:-python3}" -c 'import sys; print(sys.executable)')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH

packages() { "$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

check() {
  local place="$scratch/$1"
  "$python" -m venv "$place/venv"
  "$place/venv/bin/python" -m pip install --quiet --no-deps "$2"
  # A plain path: the .pth files in that folder, such as the checkout's own, are not read.
  packages "$python" > "$(packages "$place/venv/bin/python")/borrowed.pth"
  mkdir "$place/empty"
  cd "$place/empty"
  export XDG_CACHE_HOME="$place/cache"
  "$place/venv/bin/python" -c 'import sys, action_mlp.config.builder as b; assert b.CONF.startswith(sys.prefix), b.CONF'
  "$place/venv/bin/action-mlp" train --out run
  test -s run/report.html
  "$place/venv/bin/action-mlp" predict run/model.safetensors "$XDG_CACHE_HOME"/action_mlp/demo-*/wave/person01* |
    grep ',wave,[-0-9]'
  echo "ok: $1"
}

"$python" -m pip wheel --quiet --no-deps --wheel-dir "$scratch/dist" "$root"
check wheel "$scratch"/dist/*.whl
check git "git+file://$root"
