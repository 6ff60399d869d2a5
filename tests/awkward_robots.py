"""The robots of awkward_site: each function makes the requests of one robot, given as an awkward_site.Client.

Most robots are plain HTTP clients, so they send no Sec-Fetch headers unless a function says otherwise.
"""

GOOGLE = "https://www.google.com/"
FORM_SCRIPT = "/static/form.js"
FORM_ENDPOINT = "/api/forms/3/submit"
PROXY_ADDRESSES = ("192.0.2.65", "192.0.2.66", "192.0.2.97", "192.0.2.130")
PROBES = ("/.env", "/.git/config", "/phpmyadmin/", "/admin.php", "/backup.zip", "/xmlrpc.php", "/old/", "/info.php")


def spammer(bot):
    """Fetch a form and post it. One spammer in 25 keeps at it for hours or days."""
    flood = bot.n % 25 == 0
    form = "/contact/" if flood else bot.choice(("/contact/", "/contact/", "/guestbook.php"))
    referrer = bot.choice(("/", form))
    status = bot.choice((200, 302))
    posts = bot.randint(60, 250) if flood else bot.pick({1: 9, 2: 1})
    for time in bot.times(posts, 15, bot.choice((90, 3000))):
        bot.send(time, "spam", form, referrer)
        bot.send(time + bot.uniform(0.4, 8), "spam", form, form, "POST", status)


def forger(bot):
    """Walk to a contact form with the referrers that a person would leave, and post spam."""
    first_referrer = bot.choice((GOOGLE, "/"))
    form = bot.choice(("/contact/", "/enquiry/"))
    route = [*bot.choice(([], ["/"], ["/"], ["/", bot.popular("/help/")])), form]
    fetches_script = bot.random() < 0.3
    # Some send a browser's navigation headers, copied once and put on every request whatever it is for.
    headers = bot.browser_headers("document") if bot.random() < 0.25 else {}
    for time in bot.times(bot.pick({1: 6, 2: 2, 5: 1}), 3600, 100_000):
        referrer = first_referrer
        for page in route:
            bot.send(time, "forged spam", page, referrer, headers=headers)
            referrer = page
            time += bot.uniform(0.3, 6)
        if fetches_script:
            bot.send(time, "forged spam", FORM_SCRIPT, form, headers=headers)
            time += bot.uniform(0.3, 3)
        if form == "/enquiry/":
            bot.send(time, "forged spam", FORM_ENDPOINT, form, "POST", bot.pick({200: 3, 422: 2}), headers)
            continue
        status = bot.choice((200, 303))
        bot.send(time, "forged spam", form, form, "POST", status, headers)
        if status == 303 and bot.random() < 0.5:
            bot.send(time + bot.uniform(0.1, 0.6), "forged spam", "/contact/thanks/", form, headers=headers)


def form_scanner(bot):
    """Load a form in a headless browser, then replay its post hundreds of times with other values."""
    form = "/enquiry/"
    times = bot.times(bot.randint(200, 600), 0.1, 1.2)
    bot.send(times[0], "form scan", form, headers=bot.browser_headers("document"))
    for asset, dest in (bot.assets | {FORM_SCRIPT: "script"}).items():
        bot.send(times[0] + bot.uniform(0.04, 0.28), "form scan", asset, form, headers=bot.browser_headers(dest))
    for time in times:
        status = bot.pick({422: 70, 400: 15, 403: 10, 500: 3, 200: 2})
        bot.send(time + 3, "form scan", FORM_ENDPOINT, form, "POST", status, bot.browser_headers("empty"))


def guesser(bot):
    """Try passwords on the login form."""
    looks_first = bot.random() < 0.6
    referrer = bot.choice(("", "/wp-login.php"))
    for time in bot.times(bot.pick({1: 5, 3: 3, 20: 2, 150: 1}), 2, bot.choice((5, 900))):
        if looks_first:
            bot.send(time, "guess", "/wp-login.php")
        # WordPress answers a wrong password with 200.
        bot.send(time + bot.uniform(0.2, 1.5), "guess", "/wp-login.php", referrer, "POST")


def fleet(bot):
    """Be one of many addresses with an outdated agent, mostly after the guestbook."""
    for time in bot.times(bot.pick({1: 7, 2: 2, 3: 1}), 2, 600):
        bot.send(time, "fleet", bot.pick({"/guestbook.php": 8, "/": 1, "/blog/item-7/": 1}), bot.choice(("", "/")))


def swarm(bot):
    """Ask for one old page and nothing else, as a scraper does that takes a new address for each request."""
    bot.send(bot.moment(), "swarm", bot.choice(bot.pages[-60:]))


def scanner(bot):
    """Look for files that should not be there."""
    for i, time in enumerate(bot.times(bot.randint(2, 40), 0.05, 1.5)):
        bot.send(time, "probe", bot.choice(PROBES) if i else "/", status=404 if i else 200)


def monitor(bot):
    """Ask for the home page every five minutes."""
    for time in range(int(bot.log.start), int(bot.log.end), 300):
        bot.send(time + bot.uniform(0, 2), "monitor", "/")


def checker(bot):
    """Go through the site's pages and assets about once a week, claiming that Google linked to every one."""
    for _ in range(max(1, bot.log.days // 7)):
        urls = ["/", *bot.assets, *bot.pages[1 : bot.randint(30, 90)]]
        for url, time in zip(urls, bot.times(len(urls), 0.5, 12), strict=True):
            bot.send(time, "site check", url, "http://www.google.com/")


def crawler(bot):
    """Crawl under a robot's name."""
    name = ("Googlebot/2.1", "bingbot/2.0", "AhrefsBot/7.0")[bot.n % 3]
    bot.agent = f"Mozilla/5.0 (compatible; {name}; +https://crawler.example.org/bot.html)"
    for _ in range(bot.log.days):
        for i, time in enumerate(bot.times(bot.randint(5, 30), 2, 200)):
            bot.send(time, "crawl", bot.choice(bot.pages) if i else "/robots.txt")


def proxy(bot):
    """Fetch search results for people who never open them."""
    for _ in range(4 * bot.log.days):
        bot.agent = bot.pick(bot.agents)
        fetch_by_proxy(bot, bot.daytime(bot.randrange(bot.log.days)), bot.popular())


def fetch_by_proxy(bot, time, page):
    """Make one request of the prefetch proxy. It looks the same whether or not the page is then opened."""
    number = bot.n % len(PROXY_ADDRESSES)
    bot.actor = f"proxy {number}"
    bot.address = PROXY_ADDRESSES[number]
    headers = bot.browser_headers("document") | {"Sec-Purpose": "prefetch;anonymous-client-ip"}
    bot.send(time, "proxy prefetch", page, GOOGLE, headers=headers)
