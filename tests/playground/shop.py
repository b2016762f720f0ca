"""A small shop whose kinds of item are far apart, so that any model picks among the same few."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson

TEAS = "Green,Black,White,Oolong,Jasmine,Mint,Chamomile,Rooibos,Earl Grey,Assam,Darjeeling,Ginger".split(",")  # noqa: SIM905
TOOLS = ("Claw Hammer", "Hand Saw", "Spirit Level", "Socket Wrench", "Cordless Drill", "Wood Chisel")
PICTURE = b'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30"/>'
MARKUP = "<img src=x><b>bold</b>"


def export(pictures):
    """Teas cost 4 to 15, and tools 20 to 70. Each umbrella has another kind of picture and link."""

    def item(id, title, category, price, brand, **more):
        web = {"image": f"{pictures}/{id}.svg", "link": f"{pictures}/products/{id}"}
        return {"id": id, "title": title, "category": category, "brand": brand, "price": price} | web | more

    teas = [
        item(f"t{n}", f"{name} Tea", "Tea", 4 + n, ("Leaf", "Hill")[n % 2]) for n, name in enumerate(TEAS)
    ]
    tools = [item(f"w{n}", name, "Tools", 20 + 10 * n, "Forge") for n, name in enumerate(TOOLS)]
    umbrellas = [
        item("u0", "Golf Umbrella", "Rainwear", 30, "Dry", image=f"{pictures}/a.svg, {pictures}/b.svg"),
        item("u1", "Pocket Umbrella", "Rainwear", 18, "Dry", image=f"{pictures}/gone.png", link="/pocket"),
        item("u2", f"Umbrella {MARKUP}", "Rainwear", 9, MARKUP, image="data:,", link="javascript:void(0)"),
    ]
    variants = [{"id": f"k-{colour}", "colour": colour} for colour in ("Blue", "Red")]
    kayak = item("k", "Inflatable Kayak", "Boats", 250, "Wave", variants=variants)
    return orjson.dumps([*teas, *tools, *umbrellas, kayak])


class Host(BaseHTTPRequestHandler):
    """The shop's own host for pictures. To a POST it is a proxy that dies in the middle of a reply."""

    def do_GET(self):
        self.server.referrers.append(self.headers["Referer"])
        if self.path.endswith(".svg"):
            self.answer(200, "image/svg+xml", PICTURE, len(PICTURE))
        else:
            self.send_error(404)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(200, "application/json", b'{"items": [{"id": "t1", "ti', 500)

    def answer(self, status, kind, body, length):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def host():
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        server.url, server.referrers = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
