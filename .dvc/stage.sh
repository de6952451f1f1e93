# Runs a stage with the toolwear that is installed beside the calling DVC, so its environment need not be activated.
# DVC is this script's parent or, where a shell stays between the two, the parent's parent.
for pid in $PPID $(ps -o ppid= -p $PPID 2>/dev/null); do
    python=$(ps -ww -o args= -p "$pid" 2>/dev/null | cut -d ' ' -f 1)
    [ -f "${python%/*}/toolwear" ] && exec "${python%/*}/toolwear" stage "$@"
done
exec toolwear stage "$@"
