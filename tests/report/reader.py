"""What a reader does with the report, in a real browser."""

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import WebDriverWait


class Reader:
    def __init__(self, browser, path):
        self.browser, self.path, self.run = browser, path, browser.execute_script
        self.open()

    def open(self, width=1280, theme="light"):
        screen = {"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        scheme = {"name": "prefers-color-scheme", "value": theme}
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})
        self.browser.get(self.path.as_uri())
        self.wait(lambda: self.run("return document.body.dataset.drawn") == theme)

    def wait(self, condition):
        return WebDriverWait(self.browser, 120, 0.05).until(lambda _: condition())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.run(script, selector)

    def click(self, selector):
        element = self.find(selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def table(self, section, title):
        """Unfolds the table, and returns its selector."""
        selector = f"#{section} .table[data-title^='{title}']"
        if self.find(selector).get_property("open") is False:
            self.click(f"{selector} summary")
        return selector

    def rows(self, table):
        """Each row's cells by heading, without their intervals."""
        script = """return [...document.querySelectorAll(arguments[0])].map(row =>
            [...row.cells].map(cell => cell.firstChild?.textContent ?? ""))"""
        head, *body = self.run(script, f"{table} tr")
        return [dict(zip(head, row, strict=True)) for row in body]

    def sort(self, table, heading):
        self.click(f"{table} th:nth-child({self.texts(f'{table} th').index(heading) + 1})")

    def filter(self, table, text):
        self.find(f"{table} input").send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, text)

    def chart(self, section, title):
        return f"#{section} figure[data-title^='{title}']"

    def traces(self, chart):
        return self.run("return arguments[0].data", self.find(f"{chart} .chart"))

    def copied(self, button):
        """Clicks it once, and pastes the clipboard."""
        self.click(button)
        field = self.run("return document.body.appendChild(document.createElement('textarea'))")
        field.click()
        ActionChains(self.browser).key_down(Keys.CONTROL).send_keys("v").key_up(
            Keys.CONTROL
        ).perform()
        return self.run("arguments[0].remove(); return arguments[0].value", field)

    def saved(self, button, folder):
        """Clicks it, and returns the file that the browser saved in the empty folder."""
        where = {"behavior": "allow", "downloadPath": str(folder)}
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", where)
        self.click(button)
        return self.wait(lambda: [*folder.glob("*.svg"), *folder.glob("*.csv")])[0]
