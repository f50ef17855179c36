"""Drives the viewer in headless Chromium as a person would: by pointer, keys and what is shown."""

import os
import shutil
from urllib.parse import parse_qsl, urlsplit

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from harness import wait_until

ROW_HEIGHT = 21
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    def __init__(self, folder, width=1360, height=820):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium") or shutil.which("chromium-browser")
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in [*FLAGS, *sandbox, f"--user-data-dir={folder / 'chromium'}"]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        options.unhandled_prompt_behavior = "dismiss and notify"
        self.driver = webdriver.Chrome(
            service=Service(shutil.which("chromedriver")), options=options
        )
        self.downloads = folder / "downloads"
        self.command(
            "Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.downloads)
        )
        self.command("Emulation.setTimezoneOverride", timezoneId="Asia/Kolkata")
        self.resize(width, height)
        self.prefer("light")

    def close(self):
        self.driver.quit()

    def command(self, name, **parameters):
        return self.driver.execute_cdp_cmd(name, parameters)

    def resize(self, width, height, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.command("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme):
        self.command(
            "Emulation.setEmulatedMedia",
            features=[{"name": "prefers-color-scheme", "value": scheme}],
        )

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def open(self, address):
        self.driver.get("about:blank")
        self.driver.get(address)
        return self.settle()

    def settle(self):
        is_settled = """return document.querySelector("main").ariaBusy === "false" &&
            !document.querySelector("[aria-busy=true]")"""
        wait_until(lambda: self.run(is_settled), "the page to load")
        return self

    def problems(self):
        """What the page has thrown or its policy has refused since the last call."""
        entries = self.driver.get_log("browser")
        return [
            entry["message"] for entry in entries if entry["source"] not in ("network", "rendering")
        ]

    @property
    def state(self):
        return dict(parse_qsl(urlsplit(self.driver.current_url).fragment))

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return " ".join(self.find(selector).text.split())

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.run(script, selector)

    def rows(self, table):
        """The cells of each row, with the function's bare name first."""
        script = """return [...document.querySelectorAll(arguments[0])].map((row) =>
            [...row.cells].map((cell) => (cell.querySelector(".code") ?? cell).textContent))"""
        return self.run(script, f"{table} tbody tr")

    def click(self, selector):
        self.find(selector).click()
        return self.settle()

    def press(self, *keys):
        for key in keys:
            self.driver.switch_to.active_element.send_keys(key)
        return self.settle()

    def fill(self, selector, text):
        self.run("arguments[0].focus(); arguments[0].select()", self.find(selector))
        self.command("Input.insertText", text=text)
        return self.press(Keys.ENTER)

    def choose(self, selector, value):
        return self.click(f'{selector} option[value="{value}"]')

    def await_paint(self):
        """The page learns of new sizes and scroll positions only with the browser's next frame."""
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def box(self, selector):
        self.await_paint()
        return self.run("return arguments[0].getBoundingClientRect().toJSON()", self.find(selector))

    def mouse(self, kind, x, y, **more):
        self.command("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)

    def drag(self, y, from_x, to_x):
        self.mouse("Moved", from_x, y)
        self.mouse("Pressed", from_x, y, button="left", buttons=1, clickCount=1)
        self.mouse("Moved", to_x, y, button="left", buttons=1)
        self.mouse("Released", to_x, y, button="left", clickCount=1)
        return self.settle()

    def frame_at(self, depth, along):
        box = self.box("#flame canvas")
        return box["x"] + along * box["width"], box["y"] + (depth + 0.5) * ROW_HEIGHT

    def hover(self, depth, along):
        """The tooltip of the frame that lies so far along a row of the flame graph."""
        self.mouse("Moved", *self.frame_at(depth, along))
        return self.text("#tooltip")

    def click_frame(self, depth, along):
        x, y = self.frame_at(depth, along)
        return self.drag(y, x, x)

    def colour(self, depth, along):
        """Red, green, blue and alpha, above the frame's name."""
        script = """const canvas = document.querySelector("#flame canvas");
            return [...canvas.getContext("2d").getImageData(arguments[0] * canvas.width, arguments[1], 1, 1).data]"""
        self.await_paint()
        return self.run(script, along, depth * ROW_HEIGHT + 2)
