"""Start the dashboard, and visit it with a small HTTP client in place of a browser."""

import html
import http.client
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

from support.requirements import require_library

FORM = "application/x-www-form-urlencoded"


class Answer:
    """An HTTP response. `text` is the page without its tags."""

    def __init__(self, response):
        self.status, self.headers = response.status, response.headers
        self.html = response.read().decode()
        self.text = " ".join(html.unescape(re.sub(r"<[^>]*>", "", self.html)).split())

    def seen(self, request):
        """The digest that a request's form sends back, to prove which version was shown."""
        return re.search(rf'requests/{request}">\s*<input[^>]* value="(\w+)"', self.html)[1]


class Client:
    """One visitor, who has a sign-in link and keeps the cookie that it gives."""

    def __init__(self, link):
        self.link, self.host = link, urlsplit(link).netloc
        self.home, self.cookie = "/", ""

    def send(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.host, timeout=120)
        usual = {"Cookie": self.cookie}
        if method == "POST":
            usual |= {"Origin": f"http://{self.host}", "Content-Type": FORM}
        headers = {name: value for name, value in (usual | headers).items() if value}
        try:
            connection.request(method, path, body, headers)
            return Answer(connection.getresponse())
        finally:
            connection.close()

    def enter(self):
        answer = self.send("GET", f"/?{urlsplit(self.link).query}")
        if answer.status == 303:
            self.home = answer.headers["location"]
            self.cookie = answer.headers["set-cookie"].partition(";")[0]
        return answer

    def get(self, path="", **headers):
        return self.send("GET", self.home + path, **headers)

    def caught_up(self, path=""):
        """Get a page once the background work that it shows has finished."""
        give_up = time.monotonic() + 120
        while re.search("Still (reading|indexing)", (page := self.get(path)).text):
            assert time.monotonic() < give_up
            time.sleep(0.02)
        return page

    def post(self, path, form=None, **headers):
        """Submit a form, and return the page that it redirects to."""
        answer = self.send("POST", self.home + path, urlencode(form or {}), **headers)
        return self.send("GET", answer.headers["location"]) if answer.status == 303 else answer

    def answer(self, request, do, show="", **form):
        seen = self.get(f"requests?show={show}").seen(request)
        return self.post(f"requests/{request}", {"do": do, "seen": seen, **form})


class Server:
    """The dashboard's process, which prints a new sign-in link for each line of input."""

    def __init__(self, process):
        self.process = process
        self.link = self._next_link()

    def _next_link(self):
        link = next((line for line in self.process.stdout if "http://" in line), None)
        assert link, self.process.stderr.read()
        return link.strip()

    def new_link(self):
        print(file=self.process.stdin, flush=True)
        return self._next_link()

    def visitor(self):
        client = Client(self.new_link())
        assert client.enter().status == 303
        return client


@contextmanager
def running_dashboard(project, *argv):
    for library in ("jinja2", "starlette", "uvicorn"):
        require_library(library)
    argv = argv or [sys.executable, "-m", "tierkeep", "dashboard"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(argv, cwd=project.root, env=project.env, text=True, **pipes) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()
