#!/bin/sh
# Installs the two judges that cannot live in the test environment: MXNet, which needs Python 3.11 or older and an
# old NumPy, and Chromium. Where one cannot be installed, its tests skip; in CI they fail.
for python in python3.11 python3.10 python3 python3.9; do
    if "$python" -c 'import sys; sys.exit(sys.version_info >= (3, 12))' 2>/dev/null; then
        "$python" -m venv .venv/mxnet &&
            .venv/mxnet/bin/pip install --quiet mxnet==1.9.1 numpy==1.23.5 'opencv-python-headless<4.11'
        break
    fi
done
.venv/mxnet/bin/python -c 'import mxnet' 2>/dev/null || echo "MXNet cannot be installed here." >&2

if ! command -v chromium >/dev/null && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y chromium >/dev/null
fi
command -v chromium >/dev/null || echo "Chromium is not installed." >&2
