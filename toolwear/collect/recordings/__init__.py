"""Files that hold a recording of a control: logs, tables and signal files."""
