# A link gets an empty note, whose program header a later rewriting of the file needs. The note
# claims CET and BTI, as a program has them only if all of its parts do.
links=$flags
[ "$kind" != archiver ] || links=
for word; do
    case $word in -c | -S | -E | -M | -MM | -r | -fsyntax-only) links= ;; esac
done
if [ -n "$links" ]; then
    case $(uname -m) in aarch64) property=0xc0000000 ;; *) property=0xc0000002 ;; esac
    set -- "$@" -x assembler /proc/self/fd/8 -x none
    exec 8<<END
.section .note.spare,"a",%note
.long 0, 0, 0
.section .note.GNU-stack,"",%progbits
.section .note.gnu.property,"a",%note
.balign 8
.long 4, 16, 5
.asciz "GNU"
.long $property, 4, 7, 0
END
fi
