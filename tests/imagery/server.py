"""A loopback web server that honours ranges.

    python server.py FILE [FAILING_REQUEST [LAST_GOOD_REQUEST [CUT_REQUEST]]]

It prints its port. It is a process, since GDAL can hold Python's lock.
"""

import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

FILE = Path(sys.argv[1])
FAILING, LAST_GOOD, CUT = map(float, [*sys.argv[2:], "inf", "inf", "inf"][:3])
requests = count(1)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if urlsplit(self.path).path != f"/{FILE.name}":
            return self.send_error(404)
        if self.command == "GET" and ((number := next(requests)) == FAILING or number > LAST_GOOD):
            return self.send_error(503 if number == FAILING else 403)
        content = FILE.read_bytes()
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        first, last = map(int, wanted.groups()) if wanted else (0, len(content))
        part = content[first : last + 1]
        self.send_response(206 if wanted else 200)
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Length", str(len(part)))
        if wanted:
            self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(content)}")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(part[: len(part) // 2] if number == CUT else part)
        return None

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
