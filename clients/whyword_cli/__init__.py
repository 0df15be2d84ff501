"""The `whyword` command. Each module adds a group of commands, and imports what is heavy only to run one."""
