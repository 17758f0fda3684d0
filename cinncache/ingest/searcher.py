"""Searches a large file in one process while another reads its records."""

import multiprocessing
from contextlib import suppress

from msgspec import msgpack
from xxhash import xxh3_64_intdigest

from cinncache.errors import Error
from cinncache.readers.logs.blocks import BlockReader
from cinncache.readers.logs.discovery import Found
from cinncache.readers.logs.file_names import has_secret_name
from cinncache.readers.logs.hits import Hits
from cinncache.readers.scan import search_block

_MESSAGE = msgpack.Decoder(tuple[int, Hits])


class Searcher:
    """Both processes read the file, which costs less than sending its blocks."""

    def __init__(self, found: Found) -> None:
        self.found = found
        self._receiver, self._sender = multiprocessing.Pipe()

    def run(self) -> None:
        """Sends the hits at each block's start. The reading process reports any fault of the file."""
        if has_secret_name(self.found.path):
            return
        with suppress(Error, OSError):
            for block in BlockReader(self.found.files):
                self._sender.send_bytes(msgpack.encode((xxh3_64_intdigest(block), search_block(block, 0))))

    def close_sender(self) -> None:
        """Call this in the other processes, so that they notice when the searching one ends."""
        self._sender.close()
        del self._sender

    def hits_in(self, block: bytes, start: int) -> Hits:
        """Call this for each block in turn. A block that changed between the readings is searched again."""
        if not start:
            with suppress(EOFError, OSError):
                digest, hits = _MESSAGE.decode(self._receiver.recv_bytes())
                if digest == xxh3_64_intdigest(block):
                    return hits
        return search_block(block, start)
