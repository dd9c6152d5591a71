# Shared by the scripts beside it. They run in the repository's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Minor versions of Python 3: the oldest that this project takes, and the newest that vLLM does.
OLDEST_PYTHON=11
NEWEST_VLLM_PYTHON=14

# Whether the Python $1 runs, and is recent enough. With $2, its minor version may be no higher than that.
python_fits() {
    "$1" -c "import sys; sys.exit(not (3, $OLDEST_PYTHON) <= sys.version_info[:2] <= (3, ${2:-99}))" 2>/dev/null
}

# Prints the same for a Python and for the environments that it has made.
python_identity() {
    "$1" -c 'import os, sys; print(os.path.realpath(sys.base_prefix), sys.version)' 2>/dev/null
}

# Prints the first Python that fits, with $1 as the highest minor version. If PYTHON is set, no other is tried.
find_python() {
    local python minor candidates=(python3)
    for ((minor = NEWEST_VLLM_PYTHON; minor >= OLDEST_PYTHON; minor--)); do candidates+=("python3.$minor"); done
    [ -z "${PYTHON:-}" ] || candidates=("$PYTHON")
    for python in "${candidates[@]}"; do
        python_fits "$python" "${1:-}" && echo "$python" && return
    done
    return 1
}

# Make a virtual environment in the folder $1, with a Python that vLLM takes. One that is there is kept, unless its
# Python does not fit or PYTHON names another. With without-vllm as $2, a newer Python will do if there is no other.
make_venv() {
    local python newest=$NEWEST_VLLM_PYTHON
    [ "${2:-}" != without-vllm ] || newest=
    if [ -z "${PYTHON:-}" ] && [ -x "$1/bin/pip" ] && python_fits "$1/bin/python" "$newest"; then
        return
    fi
    if ! python=$(find_python $NEWEST_VLLM_PYTHON || find_python "$newest"); then
        local needed="Python 3.$OLDEST_PYTHON or later is needed" cause="none is on PATH"
        [ -z "$newest" ] || needed="vLLM needs Python 3.$OLDEST_PYTHON to 3.$newest"
        [ -z "${PYTHON:-}" ] || cause="PYTHON=$PYTHON is not one"
        echo "$needed, and $cause. Install one (with apt, dnf or 'uv python install 3.$NEWEST_VLLM_PYTHON')," \
            "and name it: PYTHON=/path/to/python $0" >&2
        return 1
    fi
    if [ -f "$1/pyvenv.cfg" ] && [ "$(python_identity "$1/bin/python")" != "$(python_identity "$python")" ]; then
        echo "Making $1 again, with $python"
        "$python" -m venv --clear "$1"
    elif [ ! -x "$1/bin/pip" ]; then
        "$python" -m venv "$1"
    fi
}
