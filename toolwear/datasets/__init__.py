"""What users bring: process.yaml, pass tables and signal files."""
