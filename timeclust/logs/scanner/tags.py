"""What a query's click ids and campaign tags say about where a visitor came from. Only the verdict is kept."""

import numpy as np

from timeclust.logs.scanner.search import is_letter
from timeclust.runtime.jit import inlined
from timeclust.runtime.simd import word_at
from timeclust.store.events import ADS_TAG, AI_TAG, EMAIL_TAG, NO_TAG, REFERRAL_TAG, SEARCH_TAG, SOCIAL_TAG
from timeclust.store.record import Bytes, Int64

_HEAD = 7  # A word is known by this many bytes and its length, which fit in one number.
_ANY_CASE = int.from_bytes(b" " * _HEAD, "little")


def _code_of(word: str) -> int:
    return int.from_bytes(bytes(byte | 0x20 for byte in word.encode()[:_HEAD]), "little") | len(word) << 8 * _HEAD


def _table(words: dict[int, str]) -> Int64:
    return np.array([(_code_of(word), tag) for tag, each in words.items() for word in each.split()], np.int64)


_NAMES = _table(
    {
        ADS_TAG: "gclid gbraid wbraid dclid gad_source gclsrc msclkid ttclid twclid li_fat_id rdt_cid sccid yclid",
        EMAIL_TAG: "mc_cid mc_eid _hsenc mkt_tok ck_subscriber_id",
        # Facebook and Instagram add these to every link, paid or not.
        SOCIAL_TAG: "fbclid igshid igsh",
    }
)
_MEDIUMS = _table(
    {
        ADS_TAG: "cpc ppc cpm cpv cpa ad ads display banner retargeting remarketing sem pmax sponsored",
        EMAIL_TAG: "email emails mail newsletter newsletters edm",
        SOCIAL_TAG: "social socialmedia sm",
        SEARCH_TAG: "organic",
        REFERRAL_TAG: "referral affiliate affiliates",
    }
)
_SENDERS = _table(
    {
        ADS_TAG: "adwords googleads bingads",
        EMAIL_TAG: "email newsletter mailchimp klaviyo sendgrid brevo",
        AI_TAG: "chatgpt openai perplexity copilot claude gemini",
        SOCIAL_TAG: "facebook fb instagram ig linkedin twitter reddit tiktok pinterest youtube mastodon bluesky",
    }
)
_MEDIUM, _SENDER, _PAID = map(_code_of, ("utm_medium", "utm_source", "paid"))


@inlined
def _code(text: Bytes, start: int, end: int) -> int:
    head = (int(np.int64(word_at(text, start))) | _ANY_CASE) & ((1 << 8 * min(end - start, _HEAD)) - 1)
    return head | min(end - start, 127) << 8 * _HEAD


@inlined
def _look_up(table: Int64, code: int) -> int:
    for row in range(len(table)):
        if table[row, 0] == code:
            return int(table[row, 1])
    return NO_TAG


@inlined
def tag_of(text: Bytes, start: int, equals: int, end: int) -> int:
    """The tag of one parameter, whose name ends at `equals`. A value is read word by word, as in Paid-Social."""
    if equals + 1 >= end:
        return NO_TAG
    name = _code(text, start, equals)
    if name != _MEDIUM and name != _SENDER:
        return _look_up(_NAMES, name)
    tag = NO_TAG
    word = equals + 1
    while word < end:
        stop = word
        while stop < end and is_letter(text[stop]):
            stop += 1
        if name == _SENDER:
            tag = max(tag, _look_up(_SENDERS, _code(text, word, stop)))
        elif _code(text, word, min(stop, word + 4)) == _PAID:
            tag = ADS_TAG
        else:
            tag = max(tag, _look_up(_MEDIUMS, _code(text, word, stop)))
        word = stop + 1
    return tag
