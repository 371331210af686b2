from .airings import AiringEvent as AiringEvent
from .watcher import WatchOptions as WatchOptions
from .watcher import watch as watch
