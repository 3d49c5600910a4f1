"""Exactly what the acceptor speaks. Its checks and the clients' dictionary both come from here.

In a layout `!` marks a required field, and brackets hold the fields of a repeating group.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

# By type, each field's name and tag. Those from 5000 up are this exchange's own.
_TYPES = {
    "STRING": """BeginString=8 CheckSum=10 MsgType=35 SenderCompID=49 TargetCompID=56 Text=58
        TestReqID=112 RefMsgType=372 Username=553 Account=1 ClOrdID=11 ExecID=17 OrderID=37
        OrigClOrdID=41 Symbol=55 MDReqID=262 MDEntryID=278 SecurityReqID=320
        SecurityResponseID=322 BusinessRejectRefID=379 SecondaryExecID=527 MassStatusReqID=584
        OrdStatusReqID=790 SecurityType=167 Headline=148""",
    "INT": """HeartBtInt=108 EncryptMethod=98 RefTagID=371 SessionRejectReason=373 RptSeq=83
        CxlRejReason=102 OrdRejReason=103 MarketDepth=264 MDUpdateType=265 TotNoRelatedSym=393
        ExecRestatementReason=378 BusinessRejectReason=380 TotalAffectedOrders=533
        SecurityListRequestType=559 SecurityRequestResult=560 MassStatusReqType=585
        LastLiquidityInd=851 TotNumReports=911 MassCancelRejectReason=532""",
    "CHAR": """CommType=13 HandlInst=21 OrdStatus=39 OrdType=40 Side=54 TimeInForce=59 ExecType=150
        SubscriptionRequestType=263 MDEntryType=269 MDUpdateAction=279 MDReqRejReason=281
        CxlRejResponseTo=434 MassCancelRequestType=530 MassCancelResponse=531
        SelfTradeMode=7928 AggressorSide=5797""",
    "BOOLEAN": """PossDupFlag=43 PossResend=97 GapFillFlag=123 ResetSeqNumFlag=141
        AggregatedBook=266 WorkingIndicator=636 CopyMsgIndicator=797
        LastRptRequested=912 CancelOnDisconnect=8013 DropCopy=9406""",
    "SEQNUM": "BeginSeqNo=7 EndSeqNo=16 MsgSeqNum=34 NewSeqNo=36 RefSeqNum=45",
    "LENGTH": "BodyLength=9 RawDataLength=95",
    "DATA": "RawData=96",
    "UTCTIMESTAMP": "SendingTime=52 TransactTime=60 OrigSendingTime=122 ExpireTime=126",
    "PRICE": "AvgPx=6 LastPx=31 Price=44 StopPx=99 MDEntryPx=270 TickSize=6969",
    "QTY": """CumQty=14 LastQty=32 OrderQty=38 MaxFloor=111 LeavesQty=151 CashOrderQty=152
        MDEntrySize=271 RoundLot=561""",
    "AMT": "Commission=12 MinNotional=6970",
    "CURRENCY": "Currency=15 CommCurrency=479",
    "MULTIPLEVALUESTRING": "ExecInst=18",
    "NUMINGROUP": "NoLinesOfText=33 NoRelatedSym=146 NoMDEntryTypes=267 NoMDEntries=268",
}
_SIDES = "1=BUY 2=SELL"
_ENDINGS = "4=CANCELED 8=REJECTED C=EXPIRED"
_PENDING = "6=PENDING_CANCEL A=PENDING_NEW E=PENDING_REPLACE"
_VALUES = {
    "Side": _SIDES,
    "AggressorSide": _SIDES,
    "OrdType": "1=MARKET 2=LIMIT 3=STOP 4=STOP_LIMIT J=TAKE_PROFIT",
    "TimeInForce": "1=GTC 3=IOC 4=FOK 6=GTD",
    "ExecInst": "6=POST_ONLY E=REDUCE_ONLY",
    "SelfTradeMode": "M=EXPIRE_MAKER T=EXPIRE_TAKER B=EXPIRE_BOTH",
    "ExecType": f"0=NEW 5=REPLACED D=RESTATED F=TRADE I=STATUS {_ENDINGS} {_PENDING}",
    "OrdStatus": f"0=NEW 1=PARTIALLY_FILLED 2=FILLED {_ENDINGS} {_PENDING}",
    "LastLiquidityInd": "1=MAKER 2=TAKER",
    "CommType": "3=ABSOLUTE",
    "CxlRejResponseTo": "1=CANCEL 2=REPLACE",
    "MassCancelRequestType": "1=ONE_MARKET 7=ALL_MARKETS",
    "MassCancelResponse": "0=REJECTED 1=ONE_MARKET 7=ALL_MARKETS",
    "MassStatusReqType": "1=ONE_MARKET 7=ALL_MARKETS",
    "SecurityListRequestType": "0=ONE_MARKET 4=ALL_MARKETS",
    "SecurityType": "FOR=SPOT FUT=PERPETUAL",
    "SubscriptionRequestType": "0=SNAPSHOT 1=SUBSCRIBE 2=UNSUBSCRIBE",
    "MDEntryType": "0=BID 1=OFFER 2=TRADE",
    "MDUpdateAction": "0=NEW 1=CHANGE 2=DELETE",
}

_HEADER = """BeginString! BodyLength! MsgType! SenderCompID! TargetCompID! MsgSeqNum! SendingTime!
    PossDupFlag PossResend OrigSendingTime"""
_TRAILER = "CheckSum!"
_TERMS = "Price StopPx TimeInForce ExpireTime ExecInst MaxFloor SelfTradeMode"
_ORDER = f"ClOrdID! Account HandlInst Symbol! Side! TransactTime! OrdType! Text {_TERMS}"
_SESSION_MESSAGES = {
    "0 Heartbeat": "TestReqID",
    "1 TestRequest": "TestReqID!",
    "2 ResendRequest": "BeginSeqNo! EndSeqNo!",
    "3 Reject": "RefSeqNum! RefTagID RefMsgType SessionRejectReason Text",
    "4 SequenceReset": "GapFillFlag NewSeqNo!",
    "5 Logout": "Text",
    "A Logon": """EncryptMethod! HeartBtInt! RawDataLength RawData ResetSeqNumFlag Username
        CancelOnDisconnect DropCopy""",
}
_REQUESTS = {
    "D NewOrderSingle": f"{_ORDER} OrderQty CashOrderQty",
    "F OrderCancelRequest": """ClOrdID! OrigClOrdID! OrderID Account Symbol! Side! TransactTime!
        OrderQty Text""",
    "G OrderCancelReplaceRequest": f"{_ORDER} OrigClOrdID! OrderID OrderQty!",
    "q OrderMassCancelRequest": "ClOrdID! MassCancelRequestType! Symbol TransactTime! Text",
    "H OrderStatusRequest": "ClOrdID! OrderID OrdStatusReqID Account Symbol! Side!",
    "AF OrderMassStatusRequest": "MassStatusReqID! MassStatusReqType! Account Symbol",
    "x SecurityListRequest": "SecurityReqID! SecurityListRequestType! Symbol",
    "V MarketDataRequest": """MDReqID! SubscriptionRequestType! MarketDepth! MDUpdateType
        AggregatedBook NoMDEntryTypes![MDEntryType!] NoRelatedSym![Symbol!]""",
}
_ANSWERS = {
    "8 ExecutionReport": f"""OrderID! ClOrdID OrigClOrdID ExecID! SecondaryExecID ExecType!
        OrdStatus! OrdRejReason ExecRestatementReason WorkingIndicator Account Symbol! Side! OrdType
        OrderQty CashOrderQty {_TERMS} LastQty LastPx LastLiquidityInd Commission CommType
        CommCurrency LeavesQty! CumQty! AvgPx! TransactTime Text OrdStatusReqID MassStatusReqID
        TotNumReports LastRptRequested CopyMsgIndicator""",
    "9 OrderCancelReject": """OrderID! ClOrdID! OrigClOrdID! OrdStatus! CxlRejResponseTo!
        CxlRejReason Text""",
    "r OrderMassCancelReport": """ClOrdID OrderID! MassCancelRequestType! MassCancelResponse!
        MassCancelRejectReason TotalAffectedOrders Symbol Text""",
    "j BusinessMessageReject": """RefSeqNum RefMsgType! BusinessRejectRefID BusinessRejectReason!
        Text""",
    "B News": "Headline! NoLinesOfText![Text!]",
    "y SecurityList": """SecurityReqID! SecurityResponseID! SecurityRequestResult! TotNoRelatedSym
        NoRelatedSym[Symbol SecurityType Currency RoundLot TickSize MinNotional Text]""",
    "W MarketDataSnapshotFullRefresh": """MDReqID Symbol! RptSeq!
        NoMDEntries![MDEntryType! MDEntryPx MDEntrySize]""",
    "X MarketDataIncrementalRefresh": """MDReqID NoMDEntries![MDUpdateAction! MDEntryType MDEntryID
        Symbol MDEntryPx MDEntrySize AggressorSide TransactTime RptSeq]""",
    "Y MarketDataRequestReject": "MDReqID! MDReqRejReason Text",
}


class Field(NamedTuple):
    name: str
    tag: str
    type: str
    values: dict[str, str]  # With their meanings. Empty if any value of the type will do.


class Member(NamedTuple):
    field: Field
    is_required: bool
    group: list["Member"]


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


FIELDS = {
    name: Field(name, tag, kind, _pairs(_VALUES.get(name, "")))
    for kind, text in _TYPES.items()
    for name, tag in _pairs(text).items()
}


def _members(layout: str) -> list[Member]:
    found = re.findall(r"(\w+)(!?)(?:\[(.*?)\])?", layout, re.DOTALL)
    return [Member(FIELDS[name], bool(mark), _members(group)) for name, mark, group in found]


REQUESTS = {title.split()[0]: _members(layout) for title, layout in _REQUESTS.items()}


def as_xml() -> str:
    """In the format of QuickFIX and its ports."""
    root = Element("fix", type="FIX", major="4", minor="4", servicepack="0")
    SubElement(root, "header").extend(_elements(_members(_HEADER)))
    SubElement(root, "trailer").extend(_elements(_members(_TRAILER)))
    messages = SubElement(root, "messages")
    for title, layout in (_SESSION_MESSAGES | _REQUESTS | _ANSWERS).items():
        code, name = title.split()
        category = "admin" if title in _SESSION_MESSAGES else "app"
        message = SubElement(messages, "message", name=name, msgtype=code, msgcat=category)
        message.extend(_elements(_members(layout)))
    SubElement(root, "components")
    fields = SubElement(root, "fields")
    for field in sorted(FIELDS.values(), key=lambda field: int(field.tag)):
        entry = SubElement(fields, "field", number=field.tag, name=field.name, type=field.type)
        for value, meaning in field.values.items():
            SubElement(entry, "value", enum=value, description=meaning)
    indent(root)
    return tostring(root, encoding="unicode")


def _elements(members: list[Member]) -> Iterator[Element]:
    for field, is_required, group in members:
        required = "Y" if is_required else "N"
        element = Element("group" if group else "field", name=field.name, required=required)
        element.extend(_elements(group))
        yield element
