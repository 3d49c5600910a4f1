"""Who gets a session."""


def test_quickfix_logs_on_and_is_told_of_an_unsupported_message(exchange, initiator):
    client = initiator(exchange.account())
    client.send("R", {131: "quote"})
    assert client.expect("j")[380] == "3"
