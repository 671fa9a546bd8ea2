# A file with -m flags beyond those of the whole project is one of several versions, among which
# the program chooses by the CPU. Our choice of CPU would make it unfit for the ones that it is for.
if [ -n "$flags" ] && [ -n "$compiles" ]; then
    for word in $own; do
        case $word in
            -mllvm | -m*omit-leaf-frame-pointer | -mtls-dialect=* | -mbranch-protection=*) ;;
            -m*)
                case " $machine_flags ${PERFLOOM_SHARED_FLAGS-} " in
                    *" $word "*) ;;
                    *) flags=$flags_for_any_cpu ;;
                esac
                ;;
        esac
    done
fi
