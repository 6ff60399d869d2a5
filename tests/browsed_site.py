"""A real browser's log, with the truth: Chromium visits a small site that nginx serves on loopback.

Two things in the logs are staged. The client's address comes from a cookie, so that each visitor has their own. The
times come from a virtual clock, so that people pause between actions and the test does not. The rest is as nginx
wrote it.

Playwright turns off the back-forward cache, so Back takes its page from the HTTP cache. Neither makes a request.
"""

import random
import re
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import sync_playwright

N_VISITORS = 10
# A warm visit runs only some of the errands, to save time. Between them the warm visits run every one.
N_WARM_ERRANDS = 3
START = datetime(2025, 3, 3, 9, tzinfo=UTC)
# Seconds to wait for anything before giving up. Only a broken run waits this long.
PATIENCE = 30
AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36"
# This list replaces Playwright's own. Chromium ignores a name that it does not know.
DISABLED_FEATURES = [
    # These call home.
    "AimEnabled",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PreconnectToSearch",
    # These build toolbars, processes and frames that no request depends on, and double the run time.
    "InitialWebUI",
    "PaintHolding",
    "PreloadTopChromeWebUI",
    "RenderDocument",
    "SpareRendererForSitePerProcess",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup",
    "WebUIOmniboxPopup",
    "WebUIReloadButton",
]
FLAGS = [
    # A context's own agent would miss the requests that do not come from a page.
    f"--user-agent={AGENT}",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-features=" + ",".join(DISABLED_FEATURES),
    "--disable-sync",
    "--no-proxy-server",
    # Whatever the flags above miss cannot find its host.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # Without a graphics card, emulating one only takes time.
    "--disable-gpu",
]

NGINX = """
daemon off;
master_process off;
pid FOLDER/pid;
events {}
http {
  client_body_temp_path FOLDER/temp;
  proxy_temp_path FOLDER/temp;
  fastcgi_temp_path FOLDER/temp;
  uwsgi_temp_path FOLDER/temp;
  scgi_temp_path FOLDER/temp;
  types { text/html html; text/css css; text/javascript js; image/svg+xml svg; }
  log_format plain '$cookie_address - $remote_user [$time_local] "$request" $status $body_bytes_sent '
                   '"$http_referer" "$http_user_agent"';
  log_format headers escape=json
    '{"time_iso8601":"$time_iso8601","remote_addr":"$cookie_address","request":"$request","status":$status,'
    '"body_bytes_sent":$body_bytes_sent,"http_referer":"$http_referer","http_user_agent":"$http_user_agent",'
    '"http_sec_fetch_dest":"$http_sec_fetch_dest","http_sec_fetch_mode":"$http_sec_fetch_mode",'
    '"http_sec_purpose":"$http_sec_purpose","http_upgrade_insecure_requests":"$http_upgrade_insecure_requests"}';
  access_log FOLDER/combined.log plain;
  access_log FOLDER/headers.log headers;
  server {
    listen 127.0.0.1:PORT;
    root FOLDER/site;
    location / {
      add_header Cache-Control no-cache;
      try_files $uri.html ${uri}index.html =404;
    }
    location ~ [.](css|js|svg)$ {
      add_header Cache-Control max-age=31536000;
    }
    # Pages fetched ahead keep for ten minutes. The browser does not see the virtual clock, so a cookie that changes
    # with the day makes them stale instead.
    location ~ ^/(guide/planting|offers/spring|blog/latest)$ {
      add_header Cache-Control max-age=600;
      add_header Vary Cookie;
      try_files $uri.html =404;
    }
    location = /account {
      add_header Cache-Control no-cache;
      add_header Referrer-Policy origin;
      try_files $uri.html =404;
    }
    location = /privacy {
      add_header Cache-Control no-cache;
      add_header Referrer-Policy no-referrer;
      try_files $uri.html =404;
    }
    location = /app/lookup {
      default_type application/json;
      return 200 '["rose", "rosemary"]';
    }
    location = /contact/send {
      return 303 /contact/thanks;
    }
    location = /ping {
      access_log off;
      return 204;
    }
  }
}
"""

MENU = [
    "/news/",
    "/find-us",
    "/search",
    "/contact/",
    "/guide/",
    "/offers/",
    "/blog/",
    "/docs/",
    "/account",
    "/privacy",
    "/shop/",
]
# The empty icon stops the request for /favicon.ico, which comes at no fixed moment.
LAYOUT = """<!doctype html>
<meta charset="utf-8">
<title>Garden centre</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="/static/site.css">
<script src="/static/site.js" defer></script>
<nav><img src="/static/logo.svg" alt=""> {menu}</nav>
<main><h1>{path}</h1>{content}</main>
"""
SITE_SCRIPT = """
document.querySelector("#query")?.addEventListener("input", async ({target}) => {
  const query = target.value;
  const response = await fetch("/app/lookup?q=" + query);
  document.querySelector("output").textContent = await response.json();
  document.body.dataset.answered = query;
});

// As Turbo does: fetch the next page, change the address, and then swap the content.
document.addEventListener("click", async event => {
  if (!event.target.matches(".swap a")) return;
  event.preventDefault();
  const response = await fetch(event.target.href, {headers: {Accept: "text/html, application/xhtml+xml"}});
  const next = new DOMParser().parseFromString(await response.text(), "text/html");
  history.pushState({swapped: true}, "", response.url);
  document.querySelector("main").replaceWith(next.querySelector("main"));
});
"""
WORKER_SCRIPT = """
addEventListener("fetch", event => {
  if (event.request.mode === "navigate") event.respondWith(fetch(event.request));
});
"""
# Chromium looks for a newer worker some real seconds after a navigation, which would fall in any later action.
# With updateViaCache it looks in the cache.
REGISTER_WORKER = '<script>navigator.serviceWorker.register("/docs/worker.js", {updateViaCache: "all"})</script>'
PRERENDER = '<script type="speculationrules">{"prerender": [{"urls": ["/blog/latest"]}]}</script>'
PICTURE = '<svg xmlns="http://www.w3.org/2000/svg" width="16" height="16"><circle cx="8" cy="8" r="8"/></svg>'

# Playwright's own click loads a large script into every document, which takes longer than the page does.
# Chromium takes this for a user's gesture too. The timer lets the call return before its document goes.
CLICK = "selector => { const target = document.querySelector(selector); setTimeout(() => target.click()) }"
# What the top frame displays, and the browser's own account of how it got there.
DESCRIBE_PAGE = """() => {
  const [navigation] = performance.getEntriesByType("navigation");
  return {
    path: location.pathname,
    heading: document.querySelector("h1").textContent,
    swapped: Boolean(history.state?.swapped),
    back: navigation.type === "back_forward",
    redirected: navigation.redirectCount > 0,
    worker: navigation.workerStart > 0,
    // A revalidated page also comes from the cache, but its headers are transferred.
    requested: navigation.transferSize > 0,
  };
}"""


class Shown(NamedTuple):
    """A page that the top frame displayed.

    `how` is "typed", "link", "back", "redirect", "prefetched", "worker" or "script".
    """

    address: str
    path: str
    how: str


class Browsed(NamedTuple):
    """Two logs of the same requests, line for line, and the pages shown, in order."""

    combined: Path
    headers: Path
    shown: list[Shown]


def link(path):
    return f'<a href="{path}">{path}</a> '


def image(name):
    return f'<img src="/static/{name}.svg" alt="">'


def prefetch(path):
    return f'<link rel="prefetch" href="{path}" onload="document.body.dataset.prefetched = true">'


PAGES = {
    "/": image("welcome"),
    "/news/": link("/news/harvest") + link("/news/frost"),
    "/news/harvest": image("harvest"),
    "/news/frost": "",
    "/find-us": '<iframe src="/directions"></iframe>',
    "/search": '<input id="query" autocomplete="off"><output></output>',
    "/contact/": '<form method="post" action="/contact/send"><input name="text" value="Hi"><button>Go</button></form>',
    "/contact/thanks": "",
    "/guide/": prefetch("/guide/planting") + link("/guide/planting"),
    "/guide/planting": image("planting"),
    "/offers/": prefetch("/offers/spring") + link("/offers/spring"),
    "/offers/spring": image("spring"),
    "/blog/": PRERENDER + link("/blog/latest"),
    "/blog/latest": image("latest"),
    "/docs/": REGISTER_WORKER + link("/docs/watering"),
    "/docs/watering": image("watering") + link("/docs/pruning"),
    "/docs/pruning": "",
    "/account": image("account"),
    "/privacy": image("privacy"),
    "/shop/": f'<p class="swap">{link("/shop/seeds")}</p>',
    "/shop/seeds": image("seeds"),
}


def write_site(root):
    """Write the pages and everything that they refer to."""
    files = {
        "/directions.html": "<!doctype html>" + image("map"),
        "/docs/worker.js": WORKER_SCRIPT,
        "/static/site.css": "body { margin: 2em }",
        "/static/site.js": SITE_SCRIPT,
    }
    menu = "".join(link(path) for path in MENU)
    for path, content in PAGES.items():
        name = f"{path}index.html" if path.endswith("/") else f"{path}.html"
        files[name] = LAYOUT.format(menu=menu, path=path, content=content)
    for name in re.findall(r"/static/\w+\.svg", "".join(files.values())):
        files[name] = PICTURE
    for name, text in files.items():
        file = root / name.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def wait_until(condition, what):
    """Poll until the condition holds."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)


def answers(port):
    """Whether nginx answers a request, which it does not log."""
    connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    with suppress(ConnectionRefusedError):
        connection.request("GET", "/ping")
        status = connection.getresponse().status
        connection.close()
        return status == 204
    return False


@contextmanager
def serve(folder, nginx):
    """Serve the site, and yield its port."""
    write_site(folder / "site")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = folder / "nginx.conf"
    config.write_text(NGINX.replace("PORT", str(port)).replace("FOLDER", str(folder)))
    with subprocess.Popen([nginx, "-e", folder / "errors", "-c", config]) as server:
        try:
            wait_until(lambda: answers(port), f"nginx to start: see {folder / 'errors'}")
            yield port
        finally:
            server.terminate()


class Clock:
    """The virtual time, and the time that it gave to each line of the log so far."""

    def __init__(self, log, port):
        self.log = log
        self.port = port
        self.now = START
        self.times = []

    def new_lines(self):
        """The lines logged since the clock last moved."""
        return self.log.read_text().splitlines()[len(self.times) :]

    def advance(self, seconds):
        """Give the present time to the new lines, and move on."""
        # nginx logs a request just after answering it. It has one thread, so once it has answered this one too,
        # every answer that the browser has seen is in the log.
        assert answers(self.port), "nginx has stopped"
        self.times += [self.now] * len(self.new_lines())
        self.now += timedelta(seconds=seconds)

    def rewrite(self, log, pattern, style):
        """Replace the first match of `pattern` in each line by the line's virtual time."""
        lines = log.read_text().splitlines(keepends=True)
        # A line without a time would be a request that no action waited for, so the lengths must agree.
        pairs = zip(lines, self.times, strict=True)
        log.write_text("".join(re.sub(pattern, moment.strftime(style), line, count=1) for line, moment in pairs))


class Visitor:
    """A person with a browser context of their own. Each action returns once its requests have been answered."""

    def __init__(self, number, browser, origin, clock, shown):
        self.address = f"192.0.2.{number}"
        self.random = random.Random(number)
        self.context = browser.new_context(viewport={"width": 640, "height": 360})
        self.context.set_default_timeout(PATIENCE * 1000)
        self.origin = origin
        self.clock = clock
        self.shown = shown
        self.page = None

    def visit(self, day, errands):
        """Type the home page's address in a new tab, and run the errands in an order of one's own."""
        # Unlike an extra header, a cookie also goes with prefetches and with the worker's requests.
        cookies = {"address": self.address, "day": str(day)}
        self.context.add_cookies([{"name": name, "value": cookies[name], "url": self.origin} for name in cookies])
        self.page = self.context.new_page()
        self.pause()
        self.page.goto(self.origin)
        self.look("typed")
        for errand in self.random.sample(errands, len(errands)):
            errand(self)
        self.page.close()

    def pause(self):
        self.clock.advance(self.random.randint(10, 60))

    def wait_for(self, expression):
        wait_until(lambda: self.page.evaluate(expression), expression)

    def click(self, selector):
        """Click something that loads a new document."""
        self.pause()
        with self.page.expect_event("load"):
            self.page.evaluate(CLICK, selector)
        self.look("link")

    def follow(self, path):
        self.click(f'a[href="{path}"]')

    def back(self):
        self.pause()
        self.page.go_back()
        self.look("back")

    def look(self, action):
        """Record what the top frame displays. The action names it only if the browser tells of nothing special."""
        seen = self.page.evaluate(DESCRIBE_PAGE)
        assert seen["heading"] == seen["path"], f"the address and the content disagree: {seen}"
        if seen["swapped"]:
            how = "script"
        elif seen["back"]:
            how = "back"
        elif seen["redirected"]:
            how = "redirect"
        elif seen["worker"]:
            how = "worker"
        elif not seen["requested"]:
            # The only HTML that may be used without asking is that which is fetched ahead.
            how = "prefetched"
        else:
            how = action
        self.shown.append(Shown(self.address, seen["path"], how))


def go_back_for_another_story(visitor):
    visitor.follow("/news/")
    visitor.follow("/news/harvest")
    visitor.back()
    visitor.follow("/news/frost")


def see_a_frame(visitor):
    visitor.follow("/find-us")


def type_a_query(visitor):
    visitor.follow("/search")
    visitor.pause()
    visitor.page.evaluate("document.querySelector('#query').focus()")
    typed = ""
    for letter in visitor.random.choice(["rose", "fern", "tulip", "ivy"]):
        typed += letter
        visitor.clock.advance(1)
        visitor.page.keyboard.press(letter)
        visitor.wait_for(f"document.body.dataset.answered === '{typed}'")


def post_a_form(visitor):
    visitor.follow("/contact/")
    visitor.click("button")


def open_a_prefetched_page(visitor):
    visitor.follow("/guide/")
    visitor.wait_for("document.body.dataset.prefetched")
    visitor.follow("/guide/planting")


def ignore_a_prefetched_page(visitor):
    visitor.follow("/offers/")
    visitor.wait_for("document.body.dataset.prefetched")


def ignore_a_prerendered_page(visitor):
    visitor.follow("/blog/")
    # A page hears nothing of its speculation rules, so watch the log. Under automation Chromium fetches the page
    # but does not render it, so no request for its image follows.
    wait_until(lambda: any("GET /blog/latest " in line for line in visitor.clock.new_lines()), "the prerender")


def browse_under_a_worker(visitor):
    visitor.follow("/docs/")
    visitor.wait_for("navigator.serviceWorker.getRegistration().then(found => found?.active?.state === 'activated')")
    visitor.follow("/docs/watering")
    visitor.follow("/docs/pruning")


def send_only_the_origin(visitor):
    visitor.follow("/account")


def send_no_referrer(visitor):
    visitor.follow("/privacy")


def swap_a_page_by_script(visitor):
    visitor.follow("/shop/")
    visitor.pause()
    visitor.page.evaluate(CLICK, ".swap a")
    visitor.wait_for("document.querySelector('main img')?.naturalWidth")
    visitor.look("link")


ERRANDS = [
    go_back_for_another_story,
    see_a_frame,
    type_a_query,
    post_a_form,
    open_a_prefetched_page,
    ignore_a_prefetched_page,
    ignore_a_prerendered_page,
    browse_under_a_worker,
    send_only_the_origin,
    send_no_referrer,
    swap_a_page_by_script,
]


def browse(folder, chromium, nginx):
    """Have each visitor come with a cold cache, and a day later with a warm one. Return the logs and the truth.

    `chromium` and `nginx` are the paths of the programs. The site and the logs are written in `folder`.
    """
    folder = Path(folder).resolve()
    combined = folder / "combined.log"
    headers = folder / "headers.log"
    # nginx would append to the logs of an earlier run.
    combined.unlink(missing_ok=True)
    headers.unlink(missing_ok=True)
    shown = []
    with (
        serve(folder, nginx) as port,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=FLAGS) as browser,
    ):
        clock = Clock(combined, port)
        origin = f"http://127.0.0.1:{port}/"
        visitors = [Visitor(number, browser, origin, clock, shown) for number in range(1, N_VISITORS + 1)]
        for visitor in visitors:
            visitor.visit(1, ERRANDS)
        clock.advance(timedelta(days=1).total_seconds())
        in_turn = cycle(ERRANDS)
        for visitor in visitors:
            visitor.visit(2, list(islice(in_turn, N_WARM_ERRANDS)))
        # The last action's lines need their time too.
        clock.advance(0)
    clock.rewrite(combined, r"\[[^]]+\]", "[%d/%b/%Y:%H:%M:%S +0000]")
    clock.rewrite(headers, r'"time_iso8601":"[^"]+"', '"time_iso8601":"%Y-%m-%dT%H:%M:%S+00:00"')
    return Browsed(combined, headers, shown)
