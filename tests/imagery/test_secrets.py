from pathlib import Path
from urllib.parse import quote
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aerialscan.imagery.secrets import redact, without_secrets_of
from aerialscan.imagery.sources import Source

MARK = "Zq7Kx"


def secrets(punctuation):
    """Text with a mark at both ends, so that a part that survives shows."""
    return st.text("aZ9-_.~" + punctuation, max_size=8).map(lambda middle: MARK + middle + MARK)


@st.composite
def urls(draw):
    password, token = draw(secrets("!$&*+,;=@/?#%:")), draw(secrets("!$&*+,;=@/?#%:'\""))
    login = draw(
        st.sampled_from(
            [
                "",
                f"me:{password}@" if password.count("@") == 0 else "",
                f"{MARK}@",
                f"me:{quote(password, safe='')}@",
                f"me:{MARK}@{MARK}@",
            ]
        )
    )
    host = draw(st.sampled_from(["example.org", "example.org:8443", "[::1]:80"]))
    scheme = draw(st.sampled_from(["http", "HTTPS", "ftp", "s3"]))
    # A bucket's path is the name of an object, and never lets anyone in.
    with_keys = [] if scheme == "s3" else [f"/{MARK}/b.tif", f"/wms/{MARK}", f"/{MARK}/{{z}}/{{x}}/{{y}}"]
    path = draw(st.sampled_from(["", "/wms", "/a/b.tif", "/b@2x.tif", *with_keys]))
    query = draw(
        st.sampled_from(
            ["?{}", "?a=1&token={}", "?to=a@b.org&sig={}&b=2", "&key={}", ";jsessionid={}", "#t={}"]
        )
    )
    return f"{scheme}://{login}{host}{path}{query.format(token)}"


FORMS = [
    "{url}",
    "WMS:{url}",
    "WMTS:{url},layer=a",
    "/vsicurl/{url}",
    "/vsicurl?url={quoted}",
    "/vsicurl?header.Authorization=Bearer%20" + MARK + "&url={quoted}&cookie=" + MARK,
    "/vsizip//vsicurl/{url}",
    "/vsizip/{{/vsicurl/{url}}}/a.tif",
    "zip+{url}!a.tif",
    "vrt://{url}",
    'NETCDF:"/vsicurl/{url}":rgb',
    "GTIFF_DIR:2:/vsicurl/{url}",
    "GPKG:/vsicurl/{url}:table",
    "<GDAL_WMS><ServerUrl>{escaped}</ServerUrl><UserPwd>me:" + MARK + "</UserPwd></GDAL_WMS>",
    "PG:dbname=city password='a " + MARK + "' table=ortho",
    "PLMosaic:api_key=" + MARK + ",mosaic=global",
    "georaster:me/" + MARK + "@db,table",
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(urls(), st.sampled_from(FORMS))
def test_no_secret_survives(url, form):
    address = form.format(url=url, quoted=quote(url, safe=""), escaped=escape(url))
    source = Source(address)
    shown = [str(source), repr(source), source.name, source.relative_to(Path())]
    messages = [without_secrets_of(address, f"cannot open '{address}'"), redact(f"403 for {url} at noon")]
    assert MARK not in " ".join(shown + messages)


def test_a_server_that_repeats_a_token_is_not_quoted():
    address = "WMS:https://example.org/wms?token=abc%2B123"
    assert without_secrets_of(address, "abc+123 has expired") == "… has expired"


@pytest.mark.parametrize(
    ("address", "shown", "name"),
    [
        (
            "https://me:pw@example.org:81/a%20b@2x.tif?sig=1",
            "https://example.org:81/a%20b@2x.tif",
            "a b@2x.tif",
        ),
        (
            "/vsicurl?url=https%3A%2F%2Fexample.org%2Fa.tif%3Fsig%3D1",
            "/vsicurl/https://example.org/a.tif",
            "a.tif",
        ),
        ("zip+https://example.org/a.zip?sig=1!b.tif", "zip+https://example.org/a.zip!b.tif", "b.tif"),
        ("WMS:https://example.org/ortho?token=1", "WMS:https://example.org/ortho", "ortho"),
    ],
)
def test_the_place_is_still_shown(address, shown, name):
    assert (str(Source(address)), Source(address).name) == (shown, name)


@pytest.mark.parametrize(
    "path",
    [
        "0123456789abcdef0123456789abcdef",
        "abcd1234-ab12-cd34-ef56-123456789012",
        "pk.eyJ1IjoiYSJ9.x_Y-z",
        "qzmvhdkrpwlxncbtysgfjaeu",
        "SECRETKEY123",
        "my-token",
        "key/sesame",
        "1234567890",
    ],
)
@pytest.mark.parametrize(
    "form",
    ["http://127.0.0.1/v1/{}/a.tif", "WMS:http://127.0.0.1/{}", "http://127.0.0.1/{}/{{z}}/{{x}}/{{y}}"],
)
def test_a_key_in_a_path_gives_way_to_a_digest(form, path):
    source, key = Source(form.format(path)), path.rpartition("/")[2]
    assert key not in f"{source} {source.name} {redact(source.address)}"
    assert str(source) != str(Source(form.format(path + "0")))
    assert str(Source(str(source))) == str(source)


@pytest.mark.parametrize(
    "address",
    [
        "http://127.0.0.1/geobasis/dop20_rgb/2024/20240517/32356_5644x7Fq.tif",
        "http://127.0.0.1/arcgis/rest/services/World_Imagery/MapServer/tile/{z}/{y}/{x}",
        "http://127.0.0.1/GoogleMapsCompatible/EPSG:3857/{z}/{x}/{-y}@2x.jpg",
        "WMTS:http://127.0.0.1/wmts/1.0.0/WMTSCapabilities.xml?layer=ortho",
        "WMS:http://127.0.0.1/cgi-bin/mapserv?map=/maps/a.map&LAYERS=a,b",
        "s3://bucket/5f3a9c0b7e2d4f6a8b1c/a.tif",
    ],
)
def test_a_plain_address_is_shown_whole(address):
    assert str(Source(address)) == address
