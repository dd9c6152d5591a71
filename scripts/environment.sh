# Shared by the scripts beside it. They run in the repository's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Make a virtual environment in the folder $1, unless one is there.
make_venv() {
    [ -x "$1/bin/pip" ] && return
    local python
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$python" -m venv "$1"
            return
        fi
    done
    echo "Python 3.11 or later was not found. Install it, or name it: PYTHON=/path/to/python $0" >&2
    exit 1
}
