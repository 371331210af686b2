from .stretches import Stretch as Stretch
from .stretches import source_stretches as source_stretches
