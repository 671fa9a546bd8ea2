"""The tool that runs a load against a server. A study and an export's renew.sh use the same one."""

from pathlib import Path

SOURCE = Path(__file__).with_name("serve.c")
FILES = (SOURCE, SOURCE.with_name("processes.h"))
