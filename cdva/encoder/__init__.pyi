from .files import encode as encode
from .files import encode_file as encode_file
from .settings import Settings as Settings
from .stream import StreamEncoder as StreamEncoder
