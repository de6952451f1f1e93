# An earlier stage of this run may have done this one's work, which spares starting Python.
[ -e ".toolwear/done/$1@$2.$PPID" ] && exit 0

# On Linux the toolwear beside DVC's Python comes first, activated or not. DVC is this script's parent, unless a shell
# stays between the two, as it may where the stage's command has no `exec`.
for pid in $PPID $(cut -d ' ' -f 4 "/proc/$PPID/stat" 2>/dev/null); do
    python=$(tr '\0' '\n' 2>/dev/null <"/proc/$pid/cmdline" | head -n 1)
    [ -f "${python%/*}/toolwear" ] && exec "${python%/*}/toolwear" stage "$@"
done
exec toolwear stage "$@"
