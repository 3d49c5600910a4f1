"""What the tests of the pages do again and again."""

import csv

MARKUP = '=1+1<img src=x onerror="alert(1)">'
FORMULA_ID = "-A1-B1"  # As near to a formula as a client id may be.


def rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def connection(page):
    return page.get_by_role("status", name="Connection")


def levels(page, side):
    return page.get_by_role("group", name=side).get_by_role("button")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def downloaded(page, button="Download CSV"):
    with page.expect_download() as download:
        press(page, button)
    return download.value.path()


def downloaded_rows(page):
    with downloaded(page).open(newline="") as file:
        return list(csv.DictReader(file))


def order(exchange, account, symbol, side, quantity, price, **terms):
    """A limit order. The symbol of a perpetual ends in -PERP."""
    client = exchange.ccxt(account)
    terms |= {"side": side, "quantity": quantity, "price": price, "timeInForce": "GTC"}
    place = client.fapiPrivatePostOrder if symbol.endswith("-PERP") else client.privatePostOrder
    return place(terms | {"symbol": symbol.removesuffix("-PERP"), "type": "LIMIT"})
