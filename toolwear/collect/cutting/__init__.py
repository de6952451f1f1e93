"""From values to passes, tool changes and gaps. It reads no file and no clock."""
