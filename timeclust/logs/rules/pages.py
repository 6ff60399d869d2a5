"""From a logged URL to a page, an asset or a probe."""

import re
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

import numpy as np

from timeclust.logs.formats.layout import Dialect
from timeclust.logs.rules.memo import Verdicts, one_by_one
from timeclust.logs.scanner.search import FAIL, NEWLINE, SLASH, find, is_digit, is_letter, is_word
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import word_at
from timeclust.store.events import joined_page
from timeclust.store.record import Bytes, Int64, Strings
from timeclust.store.string_table import padded
from timeclust.store.strings import sliced

# What a target is...
PAGE, STATIC, SCRIPT, FAVICON, ROBOTS_FILE, NOT_A_PATH = range(6)
KIND = 7
# ...and whether asking for it is a probe: always, or only where the site has no such thing.
PROBE = 8
PROBE_IF_MISSING = 16

# Leads a table's cell that is a page or a user as it stands.
AS_WRITTEN = "="

STATIC_EXTENSIONS = frozenset(
    """
    css webmanifest swf class
    png apng jpg jpeg jpe jfif gif webp avif heic jxl svg svgz ico cur bmp tif tiff xbm xpm
    woff woff2 ttf otf eot
    mp3 mp4 m4a m4v m4s m3u8 mpd ts mpg mpeg mov avi wmv flv mkv webm ogg ogv oga opus aac flac wav au mid vtt
    """.split()  # noqa: SIM905
)
SCRIPT_EXTENSIONS = ("js", "mjs", "cjs", "map", "wasm")
_INDEXES = ("index.html", "index.htm", "index.php")
ICONS = ("favicon", "apple-touch-icon", "android-chrome")
_PROBE = re.compile(
    r"/\.(?:env|git|svn|hg|aws|ssh|ds_store|htpasswd|vscode|docker)\b|/etc/passwd$|/\.\./\.\./|wp-config\.php"
    r"|eval-stdin\.php|/boaform/|/hnap1|\$\{jndi:"
)
_PROBE_IF_MISSING = re.compile(
    r"/wp-(?:login|admin|includes)|wp-content/plugins/.*php|xmlrpc\.php|phpmyadmin|/pma\b|/adminer|/administrator"
    r"|/admin(?:\.php|/|$)|/cgi-bin/(?:luci|test|php|\.)|/actuator|/vendor/|/owa/|/manager/html|/solr/|/server-status"
    r"|/(?:php)?info\.php|/(?:shell|cmd|config|setup|install|test|upload|alfa|wso|[a-z0-9]{1,2})\.php"
    r"|/config\.(?:json|ya?ml)|/backup|\.(?:sql|bak|old|swp)$"
)
_ABSOLUTE = re.compile(rb"[a-zA-Z][a-zA-Z0-9+.-]{0,15}://([^/]*)")
_SITE = re.compile(rb"(?:.*@)?(\[[0-9a-f:.]+\]|[a-z0-9](?:[a-z0-9_.-]{0,251}[a-z0-9])?)\.?(?::\d*)?")
_ENCODED_SLASH = re.compile(rb"%2[fF]")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\udc80-\udcff]")
_SESSION_ID = re.compile(
    r"[;&](?:[\w.]{0,20}sess(?:ion)?_?id\w{0,20}|session|sid|zenid|oscsid|cfid|cftoken)=[^/;&]*"
    r"|/(?:jsessionid|phpsessid)=[^/;&]*"
    # ASP.NET without cookies: a session, a login ticket or a visitor's id, and the form before version 2.
    r"|/\((?:(?:[asfx]\([\w-]+\))+|[a-z0-5]{24})\)(?=/|$)",
    re.IGNORECASE,
)
_SLASHES = re.compile("//+")

_IN_PATH, _IN_SITE = (
    np.array([bool(re.fullmatch(pattern, bytes([byte]))) for byte in range(256)])
    for pattern in (rb"[\w/~+,@!:-]", rb"[a-z\d.-]")
)
# A probe with no dot in it has "php", or a segment that starts with one of these. Each is a mask and a word.
_PROBED = re.findall("/([a-z][a-z-]{2,5})", _PROBE.pattern + _PROBE_IF_MISSING.pattern)
_SUSPECT_STARTS = np.array([((1 << 8 * len(each)) - 1, int.from_bytes(each.encode(), "little")) for each in _PROBED])
_ANY_CASE, _PHP, _HTML, _INDEX = (int.from_bytes(word, "little") for word in (b" " * 7, b"php", b".html", b"/index"))


def judge_targets(keys: Strings, dialect: Dialect) -> Iterator[Verdicts]:
    """`judge_target` for each. A kernel finds the ordinary pages, whose name is their site and path as they stand."""
    path_ends = np.empty(len(keys), np.int64)
    _find_ordinary(padded(keys.data), keys.offsets, path_ends)
    yield from one_by_one(lambda key: judge_target(key, dialect), keys, path_ends == FAIL)
    if len(places := np.flatnonzero(path_ends != FAIL)):
        starts = keys.offsets[places]
        path_ends = path_ends[places]
        ends = keys.offsets[places + 1]
        bounds = ([np.minimum(path_ends + 1, ends), starts], [ends, path_ends])
        parts = sliced(keys, *(np.column_stack(each).ravel() for each in bounds))
        yield Verdicts(places, PAGE, Strings(parts.data, parts.offsets[::2].copy()))


def judge_referrer_paths(keys: Strings, dialect: Dialect) -> Iterator[Verdicts]:
    """The same for what follows the hosts of referrers, which no server decodes."""
    return judge_targets(keys, Dialect(dialect.escapes))


def judge_target(key: bytes, dialect: Dialect) -> tuple[int, str]:
    """What a scanner's target key is, and its name, site first."""
    url, site, *parameters = key.split(b"\n") if b"\n" in key else (key, b"")
    url = dialect.escapes.undo(url)
    if dialect.is_table and url.startswith(AS_WRITTEN.encode()):
        return PAGE, joined_page(_table_site(dialect.escapes.undo(site)), _decode(url[1:], already_decoded=True))
    if not url.startswith(b"/"):
        if not (absolute := _ABSOLUTE.match(url)):
            return NOT_A_PATH, ""
        url = url[absolute.end() :] or b"/"
        site = absolute[1] if dialect.site_in_url else site
    path = _decode(url, dialect.decoded_path)
    if "=" in path or "(" in path:
        path = _SESSION_ID.sub("", path) or "/"
    if "//" in path:
        path = _SLASHES.sub("/", path)
    folder, _, file = path.rpartition("/")
    kind = PAGE if dialect.is_table else _kind(path.lower(), file.lower())
    if file in _INDEXES:
        path = folder + "/"
    if parameters:
        path += "?" + "&".join(_decode(dialect.escapes.undo(parameter), False) for parameter in parameters)
    return kind, site_name(site) + path


def site_name(logged: bytes) -> str:
    found = _SITE.fullmatch(logged.lower()) if 0 < len(logged) < 300 else None
    return found[1].decode() if found else ""


def _table_site(cell: bytes) -> str:
    """It need not be a host."""
    return site_name(cell) or re.sub("[/:]", "-", _decode(cell, already_decoded=True))


def _kind(path: str, file: str) -> int:
    # A file's name may have parameters, such as ";v=2".
    stem, dot, extension = file.partition(";")[0].rpartition(".")
    if dot and extension in SCRIPT_EXTENSIONS:
        return SCRIPT
    if dot and extension in STATIC_EXTENSIONS:
        return FAVICON if stem.startswith(ICONS) else STATIC
    if path == "/robots.txt":
        return ROBOTS_FILE
    path = path[:512]
    return PAGE | (PROBE if _PROBE.search(path) else PROBE_IF_MISSING if _PROBE_IF_MISSING.search(path) else 0)


def _decode(raw: bytes, already_decoded: bool) -> str:
    """Percent-escapes undone once as UTF-8, except %2F, controls and invalid bytes."""
    if b"%" in raw and not already_decoded:
        raw = b"%2F".join(map(unquote_to_bytes, _ENCODED_SLASH.split(raw)))
    text = raw.decode(errors="surrogateescape")
    return text if text.isprintable() else _UNPRINTABLE.sub(_percent_encoded, text)


def _percent_encoded(character: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in character[0].encode(errors="surrogateescape"))


@inlined
def _is_ordinary_path(text: Bytes, start: int, end: int) -> bool:
    if end - start > 5 and is_word(text, end - 5, 5, _HTML) and not is_word(text, max(start, end - 11), 6, _INDEX):
        end -= 5
    ordinary = start < end and text[start] == SLASH
    for at in range(start, end):
        ordinary &= _IN_PATH[text[at]] & ((np.int64(word_at(text, at)) | _ANY_CASE) & 0xFFFFFF != _PHP)
        if text[at] == SLASH and at + 1 < end:
            word = np.int64(word_at(text, at + 1)) | _ANY_CASE
            ordinary &= text[at + 1] != SLASH
            for row in range(len(_SUSPECT_STARTS)):
                ordinary &= word & _SUSPECT_STARTS[row, 0] != _SUSPECT_STARTS[row, 1]
    return ordinary


@inlined
def _is_ordinary_site(text: Bytes, start: int, end: int) -> bool:
    ordinary = end - start < 250
    for at in range(start, end):
        ordinary &= _IN_SITE[text[at]] and (start < at < end - 1 or is_letter(text[at]) or is_digit(text[at]))
    return ordinary


@kernel
def _find_ordinary(text: Bytes, offsets: Int64, path_ends: Int64) -> None:
    """Where the path of each ordinary key ends, or FAIL."""
    for key in range(len(path_ends)):
        start = offsets[key]
        end = offsets[key + 1]
        stop = find(text, start, end, NEWLINE)
        ordinary = _is_ordinary_path(text, start, stop) and _is_ordinary_site(text, stop + 1, end)
        path_ends[key] = stop if ordinary else FAIL
