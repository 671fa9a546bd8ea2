eval "$tool \"\$@\" $toolchain_flags $flags" || exit

# At once, so that whatever the build goes on to test or install is the winner.
if [ -n "$layout" ] && [ -n "$linking" ] && [ -n "$output" ] && [ -z "${PERFLOOM_RENEWING-}" ]; then
    case $output in /*) ;; *) output=./$output ;; esac
    (need_contents "$layout" && sh -e "$here/layout.sh" "$here/$layout" "$output") || {
        rm -f "$output"
        exit 1
    }
fi
