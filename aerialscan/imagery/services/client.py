"""Being a polite client: few connections to a host, a name, and waiting when the host says so.

GDAL fetches the tiles. But it hands out neither a service's capabilities nor the status and `Retry-After`
of a refusal, so those two requests are made here, with the same settings of GDAL's.
"""

import base64
import os
import re
import ssl
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPException
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urljoin

from rasterio._env import get_gdal_config

from aerialscan import __version__
from aerialscan.errors import SceneError
from aerialscan.imagery.secrets import split_login, with_login
from aerialscan.imagery.services.address import Address, Protocol
from aerialscan.imagery.settings import retry_delays_s

CONNECTIONS = 4
"""To one host, from all the threads of a process."""
_TIMEOUT_S = 60
_MOST_BYTES = 128 << 20
_MOST_WAIT_S = 600
"""For one answer from a server that says it is busy."""
_LEAST_BUSY_WAIT_S, _LONGEST_GUESSED_WAIT_S = 1, 60

_hosts: dict[str, "Host"] = {}


class Answer(NamedTuple):
    status: int
    """Zero where none came."""
    body: bytes = b""
    retry_after_s: float | None = None
    failure: str = ""

    @property
    def is_busy(self) -> bool:
        return self.status == HTTPStatus.TOO_MANY_REQUESTS or (
            self.status == HTTPStatus.SERVICE_UNAVAILABLE and self.retry_after_s is not None
        )

    @property
    def is_refusal(self) -> bool:
        """Whether the request itself is at fault, so that another try is of no use."""
        return 400 <= self.status < 500 and not self.is_busy and self.status != HTTPStatus.REQUEST_TIMEOUT

    @property
    def words(self) -> str:
        """The status, and the start of the text that came with it. They may repeat a key."""
        text = self.body[:4000].decode(errors="replace")
        text = "" if "\0" in text else re.sub(r"(?s)<!--.*?-->|<!\[CDATA\[|\]\]>|<[^>]*(?:>|$)", " ", text)
        status = f"HTTP {self.status}" if self.status >= 300 else ""
        wait = f"asks to wait {self.retry_after_s:.0f} s" if self.retry_after_s else ""
        return ": ".join(filter(None, [self.failure, status, wait, text.strip()]))


class Host:
    """What all requests to one host share."""

    def __init__(self) -> None:
        self._connections = threading.Semaphore(CONNECTIONS)
        self._quiet_until = 0.0
        self.asked_wait_s = 0.0
        """Its last `Retry-After`, which stands in where GDAL hides the header."""

    @staticmethod
    def of(url: str) -> "Host":
        return _hosts.setdefault(origin(url), Host())

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._connections:
            while (left_s := self._quiet_until - time.monotonic()) > 0:
                time.sleep(left_s)
            yield

    def leave_alone(self, duration_s: float) -> None:
        self._quiet_until = max(self._quiet_until, time.monotonic() + duration_s)


class Patience:
    """Exponential back-off for one request. A busy server's waits do not count as tries."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._delays_s = [delay_s * 2**number for number, delay_s in enumerate(retry_delays_s())]
        self._waited_s = 0.0

    def _after_failure(self) -> bool:
        if not self._delays_s:
            return False
        self._host.leave_alone(min(self._delays_s.pop(0), _LONGEST_GUESSED_WAIT_S))
        return True

    def after(self, answer: Answer) -> bool:
        """Hold all requests to the host back for a while, or return False if it is time to give up."""
        if not answer.is_busy:
            return not answer.is_refusal and self._after_failure()
        if answer.retry_after_s is None:
            wait_s = min(max(self._waited_s, self._host.asked_wait_s), _LONGEST_GUESSED_WAIT_S)
        else:
            wait_s = answer.retry_after_s
            self._host.asked_wait_s = wait_s if wait_s <= _MOST_WAIT_S else 0
        wait_s = max(wait_s, _LEAST_BUSY_WAIT_S)
        self._waited_s += wait_s
        if self._waited_s > _MOST_WAIT_S:
            return False
        self._host.leave_alone(wait_s)
        return True


def origin(url: str) -> str:
    """The scheme, host and port."""
    return "/".join(re.split(r"[/?]", split_login(url)[1])[:3]).lower()


def carried_over(address: Address, url: str) -> str:
    """A URL that a service states, with the address's key and login if it is on the same host."""
    login, own = split_login(address.endpoint)
    stated_login, url = split_login(urljoin(own, url) if "://" not in url else url)
    if not url.lower().startswith(("http://", "https://")):
        raise SceneError(
            f"{address} states an address for its imagery that is not on the web: tell its owner"
        )
    if _host_name(url) != _host_name(own):
        return with_login(url, stated_login)
    if own.lower().startswith("https:") and origin(url) == f"http://{_host_name(own)}":
        url = "https:" + url.partition(":")[2]  # Behind a proxy, a server does not know that it is encrypted.
    if address.protocol is not Protocol.XYZ:
        stated = {name.lower() for name in re.findall(r"[?&]([^=&]+)", url)}
        if more := [s for s in address.own_settings if s.partition("=")[0].lower() not in stated]:
            url = url.rstrip("?&") + ("&" if stated else "?") + "&".join(more)
    return with_login(url, stated_login or login)


def _host_name(url: str) -> str:
    return re.sub(r"^\w+://|:\d*$", "", origin(url))


def user_agent() -> str:
    return _setting("USERAGENT") or f"aerialscan/{__version__}"


def timeout_s() -> int:
    return int(_setting("TIMEOUT")) if _setting("TIMEOUT").isdecimal() else _TIMEOUT_S


def get(url: str) -> Answer:
    """The first answer that is a success or final, or else the last."""
    host = Host.of(url)
    patience = Patience(host)
    while True:
        with host.turn():
            answer = ask(url)
            if 200 <= answer.status < 300 or not patience.after(answer):
                return answer


def ask(url: str) -> Answer:
    """One request. Of a large answer that is not XML, as from the address of a file, only the start."""
    try:
        try:
            response = _opener().open(_request(url), timeout=timeout_s())
        except HTTPError as error:
            response = error
        with response:
            body = response.read(1 << 16)
            if body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
                body += response.read(_MOST_BYTES)
            return Answer(response.status, body, _seconds(response.headers.get("Retry-After", "")))
    except (OSError, HTTPException, ValueError) as error:
        return Answer(0, failure=str(getattr(error, "reason", error)) or type(error).__name__)


def _request(url: str) -> urllib.request.Request:
    login, url = split_login(url)
    request = urllib.request.Request(quote(url, "%/:=&?~+!$,;'@()*[]"), headers={"User-Agent": user_agent()})
    if login := unquote(login) or _setting("USERPWD"):
        request.add_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
    if cookie := _setting("COOKIE"):
        request.add_header("Cookie", cookie)
    headers = _setting("HEADERS")
    for header in headers.split("\r\n" if "\r\n" in headers else ","):
        name, _, value = header.strip(' "').partition(":")
        if value:
            request.add_header(name, value.strip())
    return request


class _Redirects(urllib.request.HTTPRedirectHandler):
    """As curl does, keep a login from other hosts."""

    def redirect_request(self, request, *answer):  # type: ignore[no-untyped-def]
        moved = super().redirect_request(request, *answer)
        if moved and _host_name(moved.full_url) != _host_name(request.full_url):
            moved.remove_header("Authorization")
            moved.remove_header("Cookie")
        return moved


def _opener() -> urllib.request.OpenerDirector:
    proxies = urllib.request.getproxies()
    if proxy := _setting("PROXY"):
        proxy = with_login(proxy if "://" in proxy else f"http://{proxy}", _setting("PROXYUSERPWD"))
        proxies |= {"http": proxy, "https": proxy}
    context = ssl.create_default_context()
    if os.path.isfile(
        bundle := os.environ.get("CURL_CA_BUNDLE") or os.environ.get("GDAL_CURL_CA_BUNDLE", "")
    ):
        context.load_verify_locations(bundle)
    if _setting("UNSAFESSL").upper() in ("YES", "ON", "TRUE", "1"):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return urllib.request.build_opener(
        urllib.request.ProxyHandler(proxies), urllib.request.HTTPSHandler(context=context), _Redirects
    )


def _setting(name: str) -> str:
    return get_gdal_config(f"GDAL_HTTP_{name}", normalize=False) or ""


def _seconds(retry_after: str) -> float | None:
    """The header gives seconds or a date."""
    if re.fullmatch(r"\d+(\.\d+)?", retry_after.strip()):
        return float(retry_after)
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
