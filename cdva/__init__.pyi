from .codec import read as read
from .descriptor import Descriptor as Descriptor
from .encoder import Settings as Settings
from .encoder import encode as encode
from .encoder import encode_file as encode_file
from .encoder.training import train as train
from .errors import CdvaError as CdvaError
from .library import Library as Library
from .library import compare as compare
from .library import match as match
from .library.batch import Batch as Batch
from .library.dedup import find_duplicates as find_duplicates
from .library.dedup import quarantine as quarantine
from .library.dedup import restore as restore
from .library.watch import AiringEvent as AiringEvent
from .library.watch import WatchOptions as WatchOptions
from .library.watch import watch as watch
from .matching import Match as Match
from .matching import Scoring as Scoring
from .matching import SharedSegment as SharedSegment

__version__: str
