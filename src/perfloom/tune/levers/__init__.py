"""The levers. To add one, write a file like `lto.py`, and list its class here.

Recipes have their flags and take their steps in this order, and an answer gives their shares in it.
"""

from perfloom.study.levers import Lever
from perfloom.tune.levers import bolt, cpu, level, lto, profile

LEVERS: list[Lever] = [
    level.Level(),
    lto.LinkTime(),
    cpu.Cpu(),
    profile.Profile(),
    bolt.Bolt(),
]
