from .run import open_server as open_server
