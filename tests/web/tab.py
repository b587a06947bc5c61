"""Uses the page over plain HTTP, as a browser without scripts would."""

import http.client
from html.parser import HTMLParser
from urllib.parse import urlencode, urljoin, urlsplit
from xml.etree.ElementTree import TreeBuilder

from ..helpers import eventually

WITHOUT_END_TAG = {"meta", "link", "img", "input", "br"}


def ask(address, path, form=None, **headers):
    """Send one request, and follow no redirect."""
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    body = None if form is None else urlencode(form, doseq=True)
    connection.request("GET" if form is None else "POST", path, body, headers)
    reply = connection.getresponse()
    reply.text = reply.read().decode()
    connection.close()
    return reply


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, {name: value or "" for name, value in attributes})
        if tag in WITHOUT_END_TAG:
            self.tree.end(tag)

    def handle_endtag(self, tag):
        self.tree.end(tag)

    def handle_data(self, data):
        self.tree.data(data)


def text_of(element):
    return " ".join("".join(element.itertext()).split())


def values_of(form):
    """Return what a browser would send for a form, without its buttons."""
    values = {}
    for field in form.iter():
        if field.tag == "textarea":
            value = (field.text or "").removeprefix("\n")
        elif field.tag == "select":
            value = (field.findall("option[@selected]") or field)[0].get("value")
        elif field.tag == "input" and (
            field.get("type") != "checkbox" or "checked" in field.attrib
        ):
            value = field.get("value", "")
        else:
            continue
        if field.get("name"):
            values.setdefault(field.get("name"), []).append(value)
    return values


class Tab:
    """Follows links and sends forms by their labels. Elements are found by ElementTree's paths."""

    def __init__(self, address):
        self.url = address
        self.open(address)
        self.home = self.url

    def open(self, address, form=None):
        """Load an address, which may be relative to the page's first view."""
        parts = urlsplit(url := urljoin(getattr(self, "home", ""), address))
        headers = {"Origin": f"http://{parts.netloc}", "Referer": self.url}
        reply = ask(url, f"{parts.path}?{parts.query}", form, **headers)
        if reply.status == 303:
            return self.open(urljoin(url, reply.headers["Location"]))
        assert reply.status < 500, reply.text
        parser = Parser()
        parser.feed(reply.text)
        self.url, self.tree = url, parser.tree.close()
        return self

    def wait(self):
        """Reload until the view has no work in progress."""
        eventually(lambda: not self.find("*[@data-poll]") or not self.open(self.url))
        return self

    def find(self, path):
        return self.tree.findall(f".//{path}")

    def texts(self, path):
        return [text_of(element) for element in self.find(path)]

    def text(self, path="main"):
        return " ".join(self.texts(path))

    @property
    def notice(self):
        notice = next(one for one in self.find("main/div") if "notice" in one.get("class", ""))
        return text_of(notice[0] if len(notice) else notice)

    def follow(self, label):
        return self.open(
            next(a for a in self.find("a") if text_of(a).startswith(label)).get("href")
        )

    def form(self, label, **typed):
        """Return the address and the values that pressing a button would send."""
        for form in self.find("form"):
            for button in form.iter("button"):
                if text_of(button).startswith(label):
                    own = {button.get("name"): button.get("value")} if button.get("name") else {}
                    values = values_of(form) | own | typed
                    if form.get("method") == "post":
                        return form.get("action"), values
                    return f"{form.get('action').partition('#')[0]}?{urlencode(values, True)}", None
        raise AssertionError(f"There is no button {label} in: {self.text()}")

    def press(self, label, **typed):
        return self.open(*self.form(label, **typed))
