# Else a linker flag of ours fails each compile of a project that has -Werror.
[ "$kind" != clang ] || flags=${flags:+$flags -Qunused-arguments}
eval "exec $tool \"\$@\" $toolchain_flags $flags"
