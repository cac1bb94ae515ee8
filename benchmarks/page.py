"""The page in Chromium: from a click on a person until the results' pictures are all there."""

import shutil
import statistics
from pathlib import Path

import typer
from playwright.sync_api import sync_playwright

from benchmarks.common import scratch_server

CLICK = """async (number) => {
  const start = performance.now(), results = document.getElementById("results");
  const frame = () => new Promise(requestAnimationFrame);
  document.querySelectorAll("#scenes .box")[number].click();
  while (results.hidden) await frame();
  const listed = performance.now() - start;
  while (![...results.querySelectorAll("img")].every((image) => image.naturalWidth)) await frame();
  return [listed, performance.now() - start];
}"""
LOADED = "[...document.querySelectorAll('#scenes img')].every((image) => image.naturalWidth)"


def time_clicks(url: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            bypass_csp=True
        )
        page.goto(url)
        times = []
        for number in range(0, 75, 5):
            page.wait_for_selector("#scenes .box")
            page.wait_for_function(LOADED)
            times.append(page.evaluate(CLICK, number))
            page.go_back()
        listed, whole = map(statistics.median, zip(*times, strict=True))
        print(f"page: results in {listed:.0f} ms, with every picture in {whole:.0f} ms")


def main(gallery: Path) -> None:
    with scratch_server(gallery) as (client, _):
        time_clicks(str(client.http.base_url))


if __name__ == "__main__":
    typer.run(main)
