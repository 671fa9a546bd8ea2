# Numbered functions are found whatever their file's path is, but GCC crashes on a numbered thunk.
numbered=1
case $name in *++*) numbered=0 ;; esac
case " $* " in *.cc" "* | *.c[px+][px+]" "* | *.C" "* | *" -x c++"* | *" -xc++"*) numbered=0 ;; esac

# GCC knows a static function by its file's path, as that was given, unless it is numbered and
# called by name. So a path into the source becomes one that is the same in every copy of it.
if [ -n "$compiles" ] && [ -z "$untouched$preprocesses" ] && [ -n "${PERFLOOM_SOURCE-}" ]; then
    case $PWD/ in "$PERFLOOM_SOURCE"/*)
        up=./ rest=${PWD#"$PERFLOOM_SOURCE"} changed= before=
        while [ -n "$rest" ]; do up=$up../ rest=${rest%/*}; done
        # No other path starts like this, so the map below leaves those as they are.
        up=$up./
        for word; do
            shift
            case $word in
                "$PERFLOOM_SOURCE"/*.[cCfF] | "$PERFLOOM_SOURCE"/*.cc | "$PERFLOOM_SOURCE"/*.c[px+][px+])
                    word=$up${word#"$PERFLOOM_SOURCE"/} changed=1
                    ;;
                "$PERFLOOM_SOURCE"/*)
                    case $before in -I | -isystem | -iquote) word=$up${word#"$PERFLOOM_SOURCE"/} changed=1 ;; esac
                    ;;
                -I"$PERFLOOM_SOURCE") word=-I$up changed=1 ;;
                -I"$PERFLOOM_SOURCE"/*) word=-I$up${word#-I"$PERFLOOM_SOURCE"/} changed=1 ;;
            esac
            set -- "$@" "$word"
            before=$word
        done
        [ -z "$changed" ] || set -- "$@" "-ffile-prefix-map=$up=./"
        ;;
    esac
fi
