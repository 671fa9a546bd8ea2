"""The levers, a file for each."""

from perfloom.tune.levers.bolt import Bolt
from perfloom.tune.levers.profile import Profile

LEVERS = (Profile(), Bolt())
