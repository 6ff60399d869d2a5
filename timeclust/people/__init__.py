"""Who and what counts: the views that are people's, of pages, within what the operator asked for.

filters.py       The steps, in order. Start here. funnel.py keeps their score.
referrers.py     The site's own hosts, and the views that a browser confirmed.
robots.py        The table of robot rules. unconfirmed.py and pools.py hold its tests of users.
embedded.py      URLs that pages ask for by themselves. endpoints.py knows some by name, and forms.py judges posts.
unrequested.py   Pages that were shown with no request of their own.
errors.py        The errors that people met.
public.py        Which names may be shown.
sources.py       Where a visit came from.
hints.py         What only the site's owner can settle.
"""
