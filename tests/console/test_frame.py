"""How the console is served, and the parts that every page shares."""

import csv

import requests
from playwright.sync_api import expect


def test_the_root_leads_to_files_under_a_strict_policy_that_are_cached_by_etag(exchange):
    index = requests.get(exchange.url)
    assert index.url == f"{exchange.url}/console/"
    assert "default-src 'none'" in index.headers["content-security-policy"]
    assert "unsafe" not in index.headers["content-security-policy"]
    script = requests.get(f"{index.url}main.js")
    assert "javascript" in script.headers["content-type"]
    again = requests.get(script.url, headers={"If-None-Match": script.headers["etag"]})
    assert again.status_code == 304
    for path in ("missing.js", "..%2Fserving.py", "%00", "lib/"):
        assert requests.get(index.url + path).status_code == 404


def test_an_operator_calls_the_admin_api_with_their_own_roles(page, as_operator):
    as_operator("viewer")
    page.goto("#/markets")
    expect(page.get_by_role("table")).to_be_visible()
    call = "([m, p, b]) => import('./lib/api.js').then(a => a.admin(m, p, b)).catch(e => e.status)"
    assert page.evaluate(call, ["GET", "/markets"])[0]["symbol"] == "BTCUSDT"
    assert page.evaluate(call, ["PATCH", "/markets/BTCUSDT", {"phase": "halted"}]) == 403


def test_decimals_are_exact_and_formulas_are_downloaded_as_text(page):
    page.goto("#/nowhere")
    figures = """async () => {
        const [d, f] = [await import("./lib/decimal.js"), await import("./lib/format.js")];
        return [d.add("0.1", "0.2"), d.multiply("-.5", "200"), d.roundDown("1.239", "0.05"),
            f.amount("92233720368.54775807"), f.amount("-1234.5", 2), f.amount("100.00"),
            f.percent("0.0015"), f.amount(".12345")];
    }"""
    expected = ["0.3", "-100", "1.2", "92,233,720,368.54775807", "-1,234.50", "100", "0.15%"]
    assert page.evaluate(figures) == [*expected, "0.12345"]
    cells = ["=1+1", " @SUM(A1)", "-2+3", "-2.5", 'a,"b"\nc']
    save = "row => import('./lib/download.js').then(d => d.downloadCsv('a.csv', row, []))"
    with page.expect_download() as download:
        page.evaluate(save, cells)
    with download.value.path().open(newline="") as file:
        assert list(csv.reader(file)) == [["'=1+1", "' @SUM(A1)", "'-2+3", "-2.5", 'a,"b"\nc']]
