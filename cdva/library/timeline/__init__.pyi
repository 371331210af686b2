from .stretches import Stretch as Stretch
from .stretches import source_stretches as source_stretches
from .writing import timeline_kind as timeline_kind
from .writing import write_timeline as write_timeline
