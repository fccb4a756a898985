#!/usr/bin/env bash
# GCC 12's ThreadSanitizer cannot start where addresses are as random as newer kernels make them. Containers may forbid
# turning that off.
if setarch --addr-no-randomize true 2>/dev/null; then exec setarch --addr-no-randomize "$@"; fi
exec "$@"
