#!/usr/bin/env bash
# Install the Windows wheel under Wine, and run the filters and the command.
# Needs uv, micromamba, and Debian's wine and wine64. Everything goes into FOLDER.
#
#     scripts/check_wine.sh FOLDER
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
mkdir -p "$1"
cd "$1"

export WINEPREFIX=$PWD/wine WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b KMP_AFFINITY=disabled
export VSTAPE_CACHE=cache PYTHONUTF8=0
[[ -d wine ]] || wine winecfg -v win10
[[ -d python ]] || micromamba create --quiet --yes --platform win-64 --prefix "$PWD/python" --channel conda-forge python=3.14
# It hangs under Wine, and Python does without it.
rm -f python/DLLs/_wmi.pyd

# Wine 8 lacks this library, from which Rust's programs take random numbers.
cat >random.c <<'C'
__declspec(dllimport) unsigned char SystemFunction036(void *, unsigned long);
__declspec(dllexport) int ProcessPrng(void *data, unsigned long long size) { return SystemFunction036(data, size); }
C
uv run --quiet --no-project --with ziglang python -m ziglang cc -target x86_64-windows-gnu -shared random.c -ladvapi32 \
    -o wine/drive_c/windows/system32/bcryptprimitives.dll

VSTAPE_TARGET=windows-x86_64 uv build --quiet --wheel --out-dir . "$root"
uv pip install --quiet --reinstall-package vstape --only-binary :all: --target python/Lib/site-packages \
    --python-version 3.14 --python-platform x86_64-pc-windows-msvc vstape-*-win_amd64.whl

# Python under Wine cannot use a Linux terminal, so its output is piped.
windows() { wine python/python.exe "$@" </dev/null 2>&1 | cat; }
vstape() { windows -c "from vstape.cli.main import main; main()" "$@"; }

vstape demo --overwrite "démo"
vstape restore "démo/damaged.mkv" two.mp4 --overwrite --device cpu,cpu --chunk 10 --scratches
vstape report "démo/damaged.mkv" report.html --overwrite
cat >filters.py <<'PYTHON'
from vapoursynth import core

clip = core.bs.VideoSource("d\xe9mo/damaged.mkv", cachemode=0)
for name in ("Analyze", "Restore", "DamageMask", "ScratchMask", "Descratch", "SprocketMask"):
    print(name, getattr(clip.tape, name)().get_frame(9).format.name)
assert core.std.PlaneStats(clip, clip.tape.Restore()).get_frame(9).props["PlaneStatsDiff"], "Restore changed nothing"
PYTHON
windows filters.py
echo "Everything ran."
