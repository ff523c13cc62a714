"""The group bots of Feishu, Lark, DingTalk and WeCom. Each refuses a message with a code inside a 200."""

import base64
import hmac
import time
from collections.abc import Mapping
from typing import Any

import httpx

from attribution.alerts.escaping import inert
from attribution.alerts.messages import Message
from attribution.alerts.transports.addresses import LARK, Target
from attribution.alerts.transports.failures import SendError
from attribution.alerts.transports.posting import NOT_THE_SERVICE, Poster, json_object
from ingest.json_text import json_bytes

WECOM_TEXT_BYTES = 2048
# These services count messages by the minute, and send no Retry-After.
TOO_FAST_REST_SECONDS = 60

_TOO_FAST = "The bot is over its limit of messages."
_GONE = "The bot has been removed, or the URL is wrong."
_BAD_SIGNATURE = "Check the secret, and this server's clock."
_FEISHU_HINTS = {
    11232: _TOO_FAST,
    19001: _GONE,
    19021: _BAD_SIGNATURE,
    19022: "The bot does not allow this server's IP address.",
    19024: "Make Backtrail one of the bot's keywords.",
}
_DINGTALK_HINTS = {
    130101: _TOO_FAST,
    410100: _TOO_FAST,
    310000: "Check the robot's security settings: its keyword, its secret and its IP addresses.",
}
_WECOM_HINTS = {45009: _TOO_FAST, 93000: _GONE}


def send_feishu(poster: Poster, target: Target, message: Message) -> None:
    host = "open.larksuite.com" if target.service is LARK else "open.feishu.cn"
    url = target.pasted_url or f"https://{host}/open-apis/bot/v2/hook/{target.options['token']}"
    document: dict[str, Any] = {"msg_type": "text", "content": {"text": message.text(inert)}}
    if secret := target.address.secret:
        timestamp = str(int(time.time()))
        # Feishu uses the timestamp and the secret as the key, and signs an empty message.
        document |= {"timestamp": timestamp, "sign": _signature(f"{timestamp}\n{secret}", "")}
    _check(poster.ask(url, json_bytes(document)), "code", _FEISHU_HINTS)


def send_dingtalk(poster: Poster, target: Target, message: Message) -> None:
    query = {"access_token": target.options["token"]}
    if secret := target.options.get("secret"):
        timestamp = str(int(time.time() * 1000))
        query |= {"timestamp": timestamp, "sign": _signature(secret, f"{timestamp}\n{secret}")}
    url = httpx.URL(target.pasted_url or "https://oapi.dingtalk.com/robot/send").copy_merge_params(query)
    _check(poster.ask(str(url), _text_message(message.text(inert))), "errcode", _DINGTALK_HINTS)


def send_wecom(poster: Poster, target: Target, message: Message) -> None:
    url = target.pasted_url or f"https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key={target.options['key']}"
    text = message.text(inert)
    if len(text.encode()) > WECOM_TEXT_BYTES:
        ending = f"…\n{message.url}"
        text = text.encode()[: WECOM_TEXT_BYTES - len(ending.encode())].decode(errors="ignore") + ending
    _check(poster.ask(url, _text_message(text)), "errcode", _WECOM_HINTS)


def _text_message(text: str) -> bytes:
    return json_bytes({"msgtype": "text", "text": {"content": text}})


def _signature(key: str, text: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()


def _check(answer: bytes, field: str, hints: Mapping[int, str]) -> None:
    document = json_object(answer)
    try:
        # Older Feishu servers name a success in `StatusCode` alone.
        code = int(document.get(field, document.get("StatusCode", "")))
    except (TypeError, ValueError):
        raise SendError(NOT_THE_SERVICE) from None
    if code:
        hint = hints.get(code, "")
        raise SendError(f"The receiver answered {code}. {hint}".strip(), TOO_FAST_REST_SECONDS * (hint == _TOO_FAST))
