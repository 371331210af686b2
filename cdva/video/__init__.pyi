from .digests import fingerprint as fingerprint
from .discovery import find_media as find_media
from .discovery import is_media_name as is_media_name
from .live import open_stream as open_stream
from .picture import Frame as Frame
from .reader import Video as Video
from .reader import open_video as open_video
from .writer import VideoWriter as VideoWriter
