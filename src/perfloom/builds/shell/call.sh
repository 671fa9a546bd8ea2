eval "exec $tool \"\$@\" $toolchain_flags $flags"
