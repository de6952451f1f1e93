# Runs a stage with the toolwear that is installed beside the calling DVC, so its environment need not be activated.
python=$(ps -ww -o args= -p "$PPID" 2>/dev/null | cut -d ' ' -f 1)
toolwear=${python%/*}/toolwear
[ -x "$toolwear" ] || toolwear=toolwear
exec "$toolwear" stage "$@"
