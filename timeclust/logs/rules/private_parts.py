"""The parts of a URL that belong to one person, and so are shown as placeholders however many users asked for them."""

import math
import re
import string
from collections.abc import Collection

from timeclust.logs.rules.users import read_address
from timeclust.store.events import split_page

# A path's segment, or the name or value of a parameter.
PART = re.compile(r"[^/?&;=]+")
_EXTENSION = re.compile(r"\.(?:html?|php|aspx?|jsp|pdf|txt|csv|zip|ics)$", re.IGNORECASE)
_EMAIL = re.compile(r"[^@\s](?:@|%40)(?:[\w-]+\.)+[^\W\d_]{2}")
_ADDRESS = re.compile(r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)|[\da-f]{0,4}(?::[\da-f]{0,4}){2,7}", re.IGNORECASE)
# Providers name a machine after its address, as in ec2-192-0-2-1.example.com.
_ADDRESS_IN_HOST = re.compile(r"\d{1,3}(?:[.-]\d{1,3}){3,}")
_UUID_OR_DIGEST = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=\d{0,19}[a-f])[\da-f]{20}", re.IGNORECASE)
_STRETCH = re.compile(r"[\w-]{12,200}", re.ASCII)
_UNBROKEN = re.compile(r"[^\W_]{16,200}", re.ASCII)

# Enough of a model of names to tell them from noise. How often each letter is used in Latin scripts, in thousandths...
_LETTERS = dict(
    zip(
        string.ascii_lowercase,
        (85, 18, 38, 38, 115, 14, 22, 28, 75, 6, 16, 48, 30, 70, 68, 28, 3, 68, 65, 70, 36, 14, 14, 5, 14, 12),
        strict=True,
    )
)
_VOWELS = "aeiouy"
# ...the chance of a vowel after a vowel, and after one, two and more consonants...
_VOWEL_NEXT = (0.2, 0.55, 0.65, 0.6)
# ...and that of each kind of character after each: small letter, capital, digit, separator.
_KIND_NEXT = ((0.84, 0.04, 0.02, 0.10), (0.42, 0.46, 0.05, 0.07), (0.05, 0.05, 0.72, 0.18), (0.55, 0.2, 0.24, 0.01))
# Acronyms and other languages make this share of letters no easier to guess than random ones.
_ODD_LETTERS = 0.3
# The alphabets that tokens are drawn from, and how many bits likelier than a name one must be: more for a rare kind.
_ALPHABETS = (
    (re.compile(r"[\da-f]+|[\dA-F]+"), 16, 6),
    (re.compile(r"[a-z]+|[A-Z]+"), 26, 14),
    (re.compile(r"[\da-z]+|[\dA-Z]+"), 36, 12),
    (re.compile(r"[a-zA-Z]+"), 52, 8),
    (re.compile(r"(?=.*[a-z])(?=.*[A-Z]).+"), 64, 8),
)


def without_private_parts(page: str, logins: Collection[str] = ()) -> str:
    """`logins` are in lower case. The page's site is left as it is."""

    def shown(part: re.Match[str]) -> str:
        extension = _EXTENSION.search(part[0])
        kind = _private_kind(part[0]) or ("login" if any(name in logins for name in login_forms(part)) else "")
        return f":{kind}{extension[0] if extension else ''}" if kind else part[0]

    path = split_page(page)[1]
    return page.removesuffix(path) + PART.sub(shown, path)


def host_without_private_parts(host: str, logins: Collection[str] = ()) -> str:
    """The same for a referrer's host, label by label."""
    if host.startswith("["):
        return ":ip"
    labels = _ADDRESS_IN_HOST.sub(":ip", host).split(".")
    for place, label in enumerate(labels):
        if label in logins and place < len(labels) - 1:
            labels[place] = ":login"
        # A name in another script is spelt after "xn--", and only looks random.
        elif not label.startswith("xn--") and (kind := _private_kind(label)):
            labels[place] = f":{kind}"
    return ".".join(labels)


def login_forms(part: re.Match[str]) -> set[str]:
    """The logins that a match of PART could spell, as in /~ann and /Ann.html. A parameter's name spells none."""
    if part.string.startswith("=", part.end()):
        return set()
    return {part[0].lower(), _EXTENSION.sub("", part[0].lower()).lstrip("~@")}


def _private_kind(part: str) -> str:
    if _EMAIL.search(part):
        return "email"
    if any(read_address(found).number for found in _ADDRESS.findall(part) if any(map(str.isdigit, found))):
        return "ip"
    stretches = [*_STRETCH.findall(part), *_UNBROKEN.findall(part)]
    return "id" if _UUID_OR_DIGEST.search(part) or any(map(_looks_random, stretches)) else ""


def _looks_random(text: str) -> bool:
    for alphabet, size, least_bits in _ALPHABETS:
        if alphabet.fullmatch(text):
            return not text.isdigit() and _bits_as_a_name(text) - len(text) * math.log2(size) >= least_bits
    return False


def _bits_as_a_name(text: str) -> float:
    bits = 0.0
    last_kind = 3
    consonants = 1
    for character in text:
        kind = 0 if character.islower() else 1 if character.isupper() else 2 if character.isdigit() else 3
        chance = _KIND_NEXT[last_kind][kind]
        if kind < 2:
            is_vowel = character.lower() in _VOWELS
            vowel_next = _VOWEL_NEXT[min(consonants, 3)]
            share = _LETTERS[character.lower()] / (393 if is_vowel else 607)
            chance *= (1 - _ODD_LETTERS) * share * (vowel_next if is_vowel else 1 - vowel_next) + _ODD_LETTERS / 26
            consonants = 0 if is_vowel else consonants + 1
        else:
            chance = chance / (10 if kind == 2 else 1)
            consonants = 1
        bits = bits - math.log2(chance)
        last_kind = kind
    return bits
