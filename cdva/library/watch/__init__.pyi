from .events import Airing as Airing
from .events import AiringEvent as AiringEvent
from .events import Alternative as Alternative
from .watcher import WatchOptions as WatchOptions
from .watcher import watch as watch
