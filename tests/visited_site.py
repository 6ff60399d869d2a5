"""A shop's log, written from how browsers, ads, apps and webmail behave, with the truth about each visit."""

import random
from datetime import timedelta
from typing import NamedTuple

from helpers import DAY, START, address, line

HOME = "https://www.shop.example"
WORDS, CLICK_ID, THREAD = "purple+wellies", "Cj0KCQiAsecretclick", "private-thread"
SECRETS = ["wellies", CLICK_ID, THREAD, "hunter2", "spring_sale"]
_CHROME = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0"
_IPHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko)"
AGENTS = {
    f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {_CHROME} Safari/537.36 Edg/131.0.0.0": "desktop",
    f"Mozilla/5.0 (X11; CrOS x86_64 14541.0.0) {_CHROME} Safari/537.36": "desktop",
    "Mozilla/5.0 (Macintosh; Intel Mac OS X 10.15; rv:133.0) Gecko/20100101 Firefox/133.0": "desktop",
    "Mozilla/5.0 (compatible; MSIE 10.0; Windows NT 6.2; Trident/6.0; Tablet PC 2.0)": "desktop",
    f"{_IPHONE} Version/17.6 Mobile/15E148 Safari/604.1": "mobile",
    f"{_IPHONE} Mobile/21G93 Instagram 360.0.0.33.104 (iPhone14,5; iOS 17_6; en_GB)": "mobile",
    f"Mozilla/5.0 (Linux; Android 10; K) {_CHROME} Mobile Safari/537.36": "mobile",
    "Mozilla/5.0 (Android 14; Mobile; rv:133.0) Gecko/133.0 Firefox/133.0": "mobile",
    f"Mozilla/5.0 (Linux; Android 10; K) {_CHROME} Safari/537.36": "tablet",
    "Mozilla/5.0 (Android 13; Tablet; rv:133.0) Gecko/133.0 Firefox/133.0": "tablet",
    "Mozilla/5.0 (iPad; CPU OS 17_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) CriOS/131.0.6778.73 "
    "Mobile/15E148 Safari/604.1": "tablet",
}
# The true source, what the browser sends as referrer, and what the link added to the URL.
ARRIVALS = [
    ("search", "https://www.google.com/", ""),
    ("search", "https://www.google.co.uk/", f"srsltid={CLICK_ID}"),
    ("search", f"https://www.bing.com/search?q={WORDS}", ""),
    ("search", f"https://uk.search.yahoo.com/search;_ylt=A?p={WORDS}", ""),
    ("search", "https://duckduckgo.com/", ""),
    ("search", "https://search.brave.com/", ""),
    ("search", "android-app://com.google.android.googlequicksearchbox/", ""),
    ("ads", "https://www.google.com/", f"gad_source=1&gclid={CLICK_ID}"),
    ("ads", "-", f"wbraid={CLICK_ID}"),
    ("ads", "https://www.bing.com/", f"msclkid={CLICK_ID}&utm_term={WORDS}"),
    ("ads", "https://googleads.g.doubleclick.net/", ""),
    ("ads", "https://l.facebook.com/", f"utm_source=fb&utm_medium=paid&fbclid={CLICK_ID}"),
    ("ads", "https://www.linkedin.com/", f"li_fat_id={CLICK_ID}"),
    ("ads", "https://news.example/", "utm_campaign=spring_sale&utm_medium=Display"),
    ("ads", "https://t.co/", "utm_source=twitter&utm_medium=Paid%20Social"),
    ("social", "https://lm.facebook.com/", f"fbclid={CLICK_ID}"),
    ("social", "-", f"fbclid={CLICK_ID}"),
    ("social", f"https://t.co/{THREAD}", ""),
    ("social", f"https://old.reddit.com/r/gardening/{THREAD}/", ""),
    ("social", "android-app://com.linkedin.android/", ""),
    ("social", "https://linktr.ee/", "utm_source=bio&utm_medium=social"),
    ("email", "https://mail.google.com/", ""),
    ("email", "android-app://com.google.android.gm/", ""),
    ("email", "https://outlook.live.com/", ""),
    ("email", "https://mail.yahoo.com/", ""),
    ("email", "https://www.google.com/", "utm_source=spring_sale&utm_medium=email"),
    ("email", "-", f"mc_cid=1a2b&mc_eid={CLICK_ID}"),
    ("ai", "https://chatgpt.com/", "utm_source=chatgpt.com"),
    ("ai", "-", "utm_source=chatgpt.com"),
    ("ai", "https://www.perplexity.ai/", ""),
    ("ai", "https://gemini.google.com/", ""),
    ("referral", f"https://ann:hunter2@forum.example:8443/{THREAD}?q={WORDS}", ""),
    ("referral", "https://docs.google.com/", ""),
    ("referral", "https://www.dailymail.co.uk/", "ref=story"),
    ("referral", "https://www.netflix.com/", ""),
    ("internal", f"{HOME}/search?q={WORDS}", ""),
    *[("direct", "-", "")] * 3,
    ("direct", "-", "page=2&gclid="),
]
TOPICS = {"boots": 0.3, "seeds": 0.05, "tools": 0.05}  # The chance that a visit signs up.
GOALS = ["signup=POST /register", "booked=/booking/thanks*", "asked=POST /wp-json/contact/*"]


class Visit(NamedTuple):
    source: str
    device: str
    goals: str


def visited_site(n_users=900, seed=0):
    """Combined lines, and each visit by its user and start."""
    rng, requests, truth = random.Random(seed), [], {}
    for user in range(n_users):
        agent, topic = rng.choice(list(AGENTS)), rng.choice(list(TOPICS))
        for day in rng.sample(range(21), rng.choice([1, 1, 1, 2, 3, 6])):
            start = day * DAY + rng.randrange(DAY - 3 * 3600)
            source, referrer, query = rng.choice(ARRIVALS)
            steps, goals = _steps(rng, topic, query)
            at = start
            for wait, method, url, status in steps:
                at += wait
                requests.append((at, line(user, url, at, status=status, referrer=referrer, agent=agent, method=method)))
                if method == "GET":
                    referrer = HOME + url
                    requests.append((at, line(user, "/site.css?v=3", at, referrer=referrer, agent=agent)))
            stamp = (START + timedelta(seconds=start)).strftime("%Y-%m-%dT%H:%M:%SZ")
            truth[address(user), stamp] = Visit(source, AGENTS[agent], ",".join(goals))
    return [text for _, text in sorted(requests, key=lambda request: request[0])], truth


def _steps(rng, topic, query):
    steps, goals = [(0, "GET", f"/{topic}/p{rng.randrange(6)}" + f"?{query}" * bool(query), 200)], []
    steps += [(rng.randint(10, 200), "GET", f"/{topic}/p{rng.randrange(6)}", 200) for _ in range(rng.randrange(5))]
    if rng.random() < 0.1:
        steps.append((rng.randint(20, 90), "POST", "/register", 422))
    if rng.random() < TOPICS[topic]:
        steps.append((rng.randint(20, 400), "POST", rng.choice(["/register", "/register/"]), rng.choice([302, 303])))
        goals.append("signup")
    if rng.random() < 0.08:
        steps.append((rng.randint(20, 200), "GET", f"/booking/thanks/{rng.randrange(10**6)}", 200))
        goals.append("booked")
    if rng.random() < 0.04:
        steps.append((rng.randint(20, 200), "POST", "/wp-json/contact/7/feedback", 200))
        goals.append("asked")
    return steps, goals
