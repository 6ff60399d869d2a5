"""From the bytes of access logs to views.

`parse` plans the work. For each file, `resume` finds where the last run stopped, `stream` gives blocks of whole lines,
and `reader` has `formats/` find their layout and `scanner/` turn them into rows. `views` collects those as views and
evidence, by the `rules/`. Last, `append` adds them to the stored events, less what `duplicates` and `twins` find twice.

The words that this folder uses:

source       One log, whatever its file is called or compressed with, and how far it has been read.
fingerprint  A digest of a log's first data line. Files with the same one may be the same log.
mark         A digest of the 1,024 bytes before an offset. A file with all of a source's marks carries it on.
seal         A digest of an archive's or a table's size, start and end. A file with a known seal is not read again.
twin         A source with another's requests in other words: a proxy's back end, or a masked copy.
skew         By how many seconds one log's clock is ahead of its twin's. `clocks` allows for it.
stalled      Of a source whose new lines stopped parsing. Another --log-format reads it again from its start.
layer        A wrapper around each line, such as Docker's JSON.
layout       How a format is read: its program for the scanner, and the dialect of its strings.
look         What a value seems to be, such as an address or a URL. Fields with no known name get their roles by it.
batch        A scanned block of lines: a row for each, and the block's distinct strings.
key          One of those strings, as it was logged. A visitor key becomes a user, and a target key a page or an asset.
verdict      What a key is, and its name. Each distinct key is judged once, for all files.
"""
