"""What is measured around a program: events, energy, and where its ranks ran."""

from pathlib import Path

# The programs and scripts that run on the target.
TOOLS = Path(__file__).parent / "tools"
