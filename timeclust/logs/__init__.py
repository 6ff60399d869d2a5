"""From the bytes of access logs to views.

The words that this folder uses:

source       One log, whatever its file is called or compressed with, and how far it has been read.
offset       A place in a log's unpacked bytes, counted from its first data line.
fingerprint  A digest of that line. Files with the same one may be the same log.
mark         A digest of the 1,024 bytes before an offset. A file with all of a source's marks carries it on.
seal         A digest of an archive's or a table's size, start and end. A file with a known seal is not read again.
group        The files that share a fingerprint. One task reads them in turn.
reading      What came of one file in one run: new events, or an error.
held         The rows of the stored views that a source has. Copies of a log hold the same rows.
repeat       A view that another source already holds.
twin         A source with another's requests in other words: a proxy's back end, or a masked copy.
stalled      Of a source whose new lines stopped parsing. Another --log-format reads it again from its start.
block        Whole lines and some spare bytes, as kernels take them.
layer        A wrapper around each line, such as Docker's JSON.
layout       How a format is read: its program for the scanner, and the dialect of its strings.
look         What a value seems to be, such as an address or a URL. Fields with no known name get their roles by it.
batch        A scanned block: a row for each line, and the block's distinct strings.
key          One of those strings, as it was logged. A visitor key becomes a user, and a target key a page or an asset.
verdict      What a key is, and its name. Each distinct key is judged once.
tally        The views, evidence and counts that one file's batches add up to.
"""
