"""Writes a month of an imaginary garden shop's logs into a folder. development.md says what is true of the site."""

import gzip
import sys
import zlib
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

SITE = "https://www.example.org"
START = datetime(2025, 3, 3)
HOUR, DAY = 3600, 86_400
N_DAYS, END = 32, 31 * DAY + 14 * HOUR + 20 * 60
# The day on which each file begins. The plain files are short, to keep the repository small.
FILES = {"access.log.4.gz": 0, "access.log.3.gz": 9, "access.log.2.gz": 18, "access.log.1": 27, "access.log": 30}
LAUNCH, STORY, ADS_END, FORM_BREAKS = 14, 16, 21, 23

SLUGS = {  # Each section's pages, most read first.
    "garden": "pruning-roses sowing-tomatoes jobs-for-march chitting-potatoes spring-lawn-care making-compost "
    "stopping-slugs plants-for-shade raised-beds dividing-perennials clay-soil growing-sweet-peas",
    "shop": "seed-potatoes tomato-seeds peat-free-compost bypass-secateurs cold-frame climbing-rose dahlia-tubers "
    "water-butt heated-propagator border-spade gardening-gloves delivery",
    "forum": "what-did-you-sow-today name-this-plant allotment-diaries leggy-seedlings seed-swap greenhouse-heating "
    "no-dig-results bindweed-again show-your-shed",
    "recipes": "rhubarb-crumble wild-garlic-pesto leek-and-potato-soup roast-purple-broccoli nettle-soup "
    "beetroot-brownies kale-crisps parsnip-cake",
    "news": "spring-catalogue open-day going-peat-free new-roses photo-contest longer-opening-hours",
    "wildlife": "hedgehog-highways build-a-pond flowers-for-bees nest-boxes bug-hotel mini-meadow",
}
PAGES = {section: [f"/{section}/{slug}" for slug in slugs.split()] for section, slugs in SLUGS.items()}
ASSETS = ("/static/site.css", "/static/site.js", "/static/logo.svg")
LOST_PHOTO = "/photos/recipes/nettle-soup.jpg"
DEAD_LINK = ("/garden/raised-beds", "/garden/planting-plan")  # From, and to.
BROKEN = ("/garden/pruning-rose", "/shop/winter-sale", "/forum/archive")

_BLINK, _APPLE = "AppleWebKit/537.36 (KHTML, like Gecko)", "AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.3"
_WINDOWS = "Mozilla/5.0 (Windows NT 10.0; Win64; x64"
PHONES = (
    f"Mozilla/5.0 (iPhone; CPU iPhone OS 18_3_1 like Mac OS X) {_APPLE} Mobile/15E148 Safari/604.1",
    f"Mozilla/5.0 (Linux; Android 10; K) {_BLINK} Chrome/133.0.0.0 Mobile Safari/537.36",
    f"Mozilla/5.0 (Linux; Android 10; K) {_BLINK} SamsungBrowser/27.0 Chrome/125.0.0.0 Mobile Safari/537.36",
)
TABLETS = (
    f"Mozilla/5.0 (iPad; CPU OS 18_3_1 like Mac OS X) {_APPLE} Mobile/15E148 Safari/604.1",
    f"Mozilla/5.0 (Linux; Android 10; K) {_BLINK} Chrome/133.0.0.0 Safari/537.36",
)
DESKTOPS = (
    f"{_WINDOWS}) {_BLINK} Chrome/133.0.0.0 Safari/537.36",
    f"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {_APPLE} Safari/605.1.15",
    f"{_WINDOWS}) {_BLINK} Chrome/133.0.0.0 Safari/537.36 Edg/133.0.0.0",
    f"{_WINDOWS}; rv:135.0) Gecko/20100101 Firefox/135.0",
)
CRAWLERS = (
    "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
    "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)",
    "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)",
)
PROBES = ("/.env", "/.git/config", "/wp-login.php", "/phpmyadmin/", "/xmlrpc.php", "/backup.sql", "/.aws/credentials")

REFERRERS = {
    "search": ("https://www.google.com/",) * 6 + ("https://www.bing.com/", "https://duckduckgo.com/"),
    "social": ("https://www.pinterest.com/",) * 2 + ("https://l.facebook.com/", "https://l.instagram.com/"),
    "ad": ("https://www.google.com/",),
    "email": ("-", "-", "https://mail.google.com/"),
    "ai": ("https://chatgpt.com/", "https://chatgpt.com/", "https://www.perplexity.ai/"),
    "link": ("https://allotments.example.com/links", "https://blog.example.net/my-spring-garden"),
    "story": ("https://news.example.net/2025/03/help-a-hedgehog",),
    "direct": ("-",),
}
SIGNUP_RATES, USUAL_SIGNUP_RATE = {"ad": 0.16}, 0.025


@dataclass(frozen=True)
class Audience:
    n_once: int
    n_returning: int
    hour: float  # The middle of its time of day.
    sources: dict[str, int]
    devices: tuple[int, int, int]  # Phones, tablets and desktops, in percent.
    also_reads: str


AUDIENCES = {
    "garden": Audience(720, 110, 9.5, {"search": 72, "ai": 10, "link": 6, "direct": 12}, (45, 30, 25), "shop"),
    "shop": Audience(600, 30, 14, {"ad": 68, "search": 22, "direct": 10}, (35, 5, 60), "garden"),
    "forum": Audience(130, 70, 21.5, {"direct": 55, "search": 35, "link": 10}, (25, 5, 70), "garden"),
    "recipes": Audience(430, 35, 17.5, {"social": 70, "search": 25, "ai": 5}, (85, 10, 5), "garden"),
    "news": Audience(110, 70, 8, {"email": 90, "direct": 10}, (60, 15, 25), "shop"),
    "wildlife": Audience(400, 20, 19.5, {"story": 80, "social": 14, "search": 6}, (70, 10, 20), "garden"),
}

rng = Random(1)
mishaps = Random(2)
lines: list[tuple[int, str]] = []


@dataclass
class Client:
    address: str
    agent: str
    time: int = 0
    page: str = "-"  # What it sends as referrer.
    cache: set[str] = field(default_factory=set)
    signed_up: bool = False

    def request(self, url: str, status: int = 200, method: str = "GET", after: int = 0) -> None:
        size = {200: 900 + zlib.crc32(url.partition("?")[0].encode()) % 30_000, 404: 1260}.get(status, 0)
        size = 0 if method == "HEAD" else size
        time = self.time + after
        stamp = f"{START + timedelta(seconds=time):%d/%b/%Y:%H:%M:%S} +0000"
        text = f'{self.address} - - [{stamp}] "{method} {url} HTTP/1.1" {status} {size} "{self.page}" "{self.agent}"\n'
        lines.append((time, text))

    def view(self, path: str, query: str = "", status: int = 200) -> None:
        """Loads a page and all that it asks for, and stays to read it."""
        self.request(path + query, status)
        self.page, stay = SITE + path + query, 8 + int(rng.lognormvariate(3.7, 0.8))
        photos = [f"/photos{path}.jpg"] if path in PAGES["recipes"] + PAGES["wildlife"] else []
        for asset in (*ASSETS, *photos):
            if asset not in self.cache:
                self.request(asset, 404 if asset == LOST_PHOTO else 200, after=rng.randrange(2))
                self.cache.add(asset)
        if path in PAGES["garden"][:5]:
            self.request("/widgets/frost-forecast", after=1)
        if path in PAGES["shop"][:-1]:
            self.request(f"/api/stock?item={PAGES['shop'].index(path) + 101}", after=1)
        self.time += stay

    def submit(self, form: str, then: str) -> None:
        self.request(form, 302, "POST")
        self.view(then)


def pick(weights: dict):
    return rng.choices(list(weights), list(weights.values()))[0]


def page_of(section: str) -> str:
    return pick({page: 1 / (rank + 2) for rank, page in enumerate(PAGES[section])})


def query_of(source: str, day: int) -> str:
    if source == "ad":
        return f"?utm_source=google&utm_medium=cpc&utm_campaign=spring&gclid=Cj0K{rng.getrandbits(64):016x}"
    return f"?utm_source=newsletter&utm_medium=email&utm_campaign=week-{10 + day // 7}" if source == "email" else ""


def visit(person: Client, section: str, day: int, source: str, onward: float) -> None:
    """After each page, the person reads another with the chance `onward`."""
    audience, been_before = AUDIENCES[section], bool(person.cache)
    hour = rng.gauss(audience.hour, 1.8) if rng.random() < 0.8 else rng.uniform(6, 24)
    person.time, person.page = max(person.time, int(day * DAY + hour * HOUR)), rng.choice(REFERRERS[source])
    if source == "direct" and rng.random() < 0.5:
        person.view("/")
        path = f"/{section}/"
    else:
        if source in ("search", "link") and rng.random() < 0.02:
            person.view(rng.choice(BROKEN), status=404)
        path = PAGES["wildlife"][0] if source == "story" else page_of(section)
    person.view(path, query_of(source, day))
    if been_before and rng.random() < 0.3:
        person.request(ASSETS[0], 304)
    while rng.random() < onward:
        aside = rng.choice(("/", "/about", "/contact"))
        following = pick({page_of(section): 78, f"/{section}/": 11, page_of(audience.also_reads): 6, aside: 5})
        if following != path:
            person.view(path := following)
    finish(person, path, source)


def finish(person: Client, path: str, source: str) -> None:
    """The forms that a visit may end with, and that some give up on."""
    if path == DEAD_LINK[0] and mishaps.random() < 0.4:
        person.request(DEAD_LINK[1], 404)
    if path == "/contact" and mishaps.random() < 0.9:
        is_broken = person.time >= FORM_BREAKS * DAY
        for attempt in range(mishaps.randint(1, 3) if is_broken else 1):
            person.request("/contact", 500 if is_broken else 204, "POST", after=20 * attempt)
    if path in PAGES["forum"] and rng.random() < 0.12:
        person.submit(f"{path}/reply", path)
    if path in PAGES["shop"][:-1] and rng.random() < 0.2:
        person.submit("/basket/add", "/basket")
        if rng.random() < 0.7:
            person.view("/checkout")
            if rng.random() < 0.75:
                person.submit("/checkout", "/checkout/thanks")
    rate = 0 if person.signed_up or source == "email" else SIGNUP_RATES.get(source, USUAL_SIGNUP_RATE)
    if (chance := rng.random()) < 1.6 * rate:
        person.view("/signup")
        if chance < rate:
            person.submit("/signup", "/signup/thanks")
            person.signed_up = True


def first_visit(section: str) -> tuple[int, str]:
    """A newcomer's day and source."""
    source = pick(AUDIENCES[section].sources)

    def weight(day: int) -> float:
        if section == "wildlife":
            return 0.15 + 0.7 ** (day - STORY) if day >= STORY else 0.1 * (day >= LAUNCH and source != "story")
        if source == "email":  # The newsletter goes out on Thursdays.
            return 0.3 ** ((day - 3) % 7)
        if source == "ad":
            return day < ADS_END
        return 1.5 if day % 7 >= 5 and section in ("garden", "recipes") else 1

    return pick({day: weight(day) for day in range(N_DAYS)}), source


def come_back(person: Client, section: str, first_day: int, regular: bool, moves_to: str | None) -> None:
    attendance = rng.uniform(0.35, 0.8) if regular else rng.uniform(0.06, 0.2)
    moves_on = first_day + rng.randint(9, 16)
    for day in range(first_day + 1, N_DAYS):
        now = moves_to if moves_to and day >= moves_on else section
        if now == "news":
            if day % 7 == 3 and rng.random() < 0.7:
                visit(person, now, day, "email", 0.55)
        elif rng.random() < attendance:
            visit(person, now, day, pick({"direct": 7, "social" if now == "recipes" else "search": 3}), 0.62)


def people() -> None:
    hosts = iter(rng.sample(range(1, 512 * 250), 4000))  # Host 0 is kept for the user in the docs.
    for section, audience in AUDIENCES.items():
        for number in range(audience.n_returning + audience.n_once):
            in_docs = (section, number) == ("garden", 0)
            network, host = divmod(0 if in_docs else next(hosts), 250)
            address = f"198.{18 + network // 256}.{network % 256}.{(host + 6) % 250 + 1}"
            if not in_docs and rng.random() < 0.15:
                address = f"2001:db8:{network + 1:x}:{host + 1:x}::{rng.randrange(1, 65536):x}"
            person = Client(address, rng.choice(rng.choices((PHONES, TABLETS, DESKTOPS), audience.devices)[0]))
            day, source = first_visit(section)
            returns = number < audience.n_returning
            moves_to = ("forum", "forum", "shop")[number % 3] if section == "garden" and number < 48 else None
            regular = returns and bool(moves_to or rng.random() < {"forum": 0.6, "garden": 0.4}.get(section, 0.15))
            if regular and section != "wildlife":  # They knew the site before the log began.
                day %= 7
            visit(person, section, day, source, 0.6 if returns else 0.5)
            if returns:
                come_back(person, section, day, regular, moves_to)


def robots() -> None:
    monitor = Client("192.0.2.10", "Mozilla/5.0+(compatible; UptimeRobot/2.0; http://www.uptimerobot.com/)")
    for time in range(17, END, HOUR):
        monitor.request("/", method="HEAD", after=time)
    for day in range(N_DAYS):
        known = [page for section in PAGES for page in PAGES[section] if section != "wildlife" or day >= LAUNCH]
        for number, agent in enumerate(CRAWLERS):
            crawler = Client(f"192.0.2.{100 + 20 * number + day % 4}", agent, day * DAY + rng.randrange(20 * HOUR))
            for turn, url in enumerate(("/robots.txt", "/sitemap.xml", *rng.sample(known, 20 // (number + 1)))):
                crawler.request(url, after=turn * 97)
        if day % 5 == 2:
            scanner = Client(f"203.0.113.{day + 1}", DESKTOPS[0], day * DAY + rng.randrange(DAY))
            for turn, url in enumerate(("/", *PROBES)):
                scanner.request(url, 404 if turn else 200, after=turn)
        for _ in range(rng.randrange(4)):
            time = day * DAY + rng.randrange(DAY)
            spammer = Client(f"198.51.100.{rng.randrange(1, 255)}", rng.choice(DESKTOPS), time, f"{SITE}/signup")
            spammer.request("/signup")
            spammer.request("/signup", 302, "POST", after=1)


def write(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lines.sort(key=lambda line: line[0])
    starts = [day * DAY for day in FILES.values()]
    for name, start, end in zip(FILES, starts, [*starts[1:], END], strict=True):
        data = "".join(text for time, text in lines if start <= time < end).encode()
        with gzip.GzipFile(folder / name, "wb", mtime=0) if name.endswith(".gz") else open(folder / name, "wb") as file:
            file.write(data)


if __name__ == "__main__":
    people()
    robots()
    write(Path(sys.argv[1]))
