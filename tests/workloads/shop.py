"""shop.py SOCKET SECONDS [--mended]: a service on Redis that answers made-up requests.

It has three faults, which docs/walk-through.md finds. It prints its requests a second.
"""

import json
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import redis
import yaml

ITEMS = 30_000
CART_SIZE = 100
MENDED = "--mended" in sys.argv


def read_settings(path):
    return yaml.safe_load(path.read_text())


if MENDED:
    read_settings = cache(read_settings)


def find_coupons(store, user):
    if MENDED:
        return store.smembers(f"coupons:{user}")
    return store.keys(f"coupon:{user}:*")


def load_cart(store, names):
    if MENDED:
        return store.mget(names)
    return [store.get(name) for name in names]


def render(settings, coupons, cart):
    prices = [int(price) * settings["tax"] for price in cart]
    return json.dumps({"total": sum(prices) - len(coupons), "prices": prices})


def handle_request(store, settings_path, user):
    settings = read_settings(settings_path)
    coupons = find_coupons(store, user)
    cart = load_cart(store, [f"item:{(user + n) % ITEMS}" for n in range(CART_SIZE)])
    return render(settings, coupons, cart)


def serve(store, settings_path, seconds):
    start, served = time.monotonic(), 0
    while time.monotonic() < start + seconds:
        handle_request(store, settings_path, served)
        served += 1
    print(f"{served / seconds:.0f} requests a second")


def main():
    store = redis.Redis(unix_socket_path=sys.argv[1])
    store.eval(f"for n = 0, {ITEMS} do redis.call('SET', 'item:' .. n, n) end", 0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "settings.yaml")
        path.write_text(yaml.dump({"tax": 1.2, "flags": {f"flag{n}": True for n in range(40)}}))
        serve(store, path, float(sys.argv[2]))


main()
