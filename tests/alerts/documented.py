"""An address of each service, and the reply that the service documents for a request, sound or not."""

import json

import httpx

SLACK = "https://hooks.slack.com/services/T0AAA/B0BBB/notARealToken"
SLACK_BOT_TOKEN = "xoxb-1-not-real"
PAGER_KEY = "0123456789abcdef0123456789abcdef"
TEAMS = (
    "https://default1.ab.environment.api.powerplatform.com:443/powerautomate/automations/direct/workflows/abc123"
    "/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=notAReal-Sig_1"
)
OLDER_TEAMS = (
    "https://prod-01.westus.logic.azure.com:443/workflows/abc123/triggers/manual/paths/invoke"
    "?api-version=2016-06-01&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=notAReal-Sig_1"
)
FEISHU = "https://open.feishu.cn/open-apis/bot/v2/hook/1111-aaaa-2222"
LARK = "https://open.larksuite.com/open-apis/bot/v2/hook/1111-aaaa-2222"
DINGTALK = "https://oapi.dingtalk.com/robot/send?access_token=abc123def"
WECOM = "https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=1111-aaaa-2222"


def documented_reply(request):
    """The status and the body."""
    url = httpx.URL(request.headers.get("x-meant-for", request.path))
    service = next((reply for part, reply in _SERVICES.items() if part in str(url)), lambda *_: (200, "ok"))
    status, body = service(url, request)
    return status, (body if isinstance(body, str) else json.dumps(body)).encode()


def _slack_webhook(url, request):
    if not url.path.endswith("/notARealToken"):
        return 404, "no_service"
    has_text = request.json.get("text") or all(part.get("text") for part in request.json.get("attachments", [{}]))
    return (200, "ok") if has_text else (400, "no_text")


def _slack_api(url, request):
    if request.headers.get("authorization") != f"Bearer {SLACK_BOT_TOKEN}":
        return 200, {"ok": False, "error": "invalid_auth"}
    if url.path.endswith("lookupByEmail"):
        return 200, {"ok": True, "user": {"id": "U1"}}
    is_known = request.json.get("channel") in ("#alerts", "U1")
    return 200, {"ok": True} if is_known else {"ok": False, "error": "channel_not_found"}


def _pagerduty(url, request):
    event, payload = request.json, request.json.get("payload", {})
    if event.get("routing_key") != PAGER_KEY:
        return 400, "Invalid routing key"
    is_trigger = (
        event["event_action"] == "trigger"
        and 0 < len(payload.get("summary", "")) <= 1024
        and payload.get("source")
        and payload.get("severity") in ("critical", "error", "warning", "info")
    )
    if (is_trigger or event["event_action"] == "resolve") and 0 < len(event["dedup_key"]) <= 255:
        return 202, {"status": "success", "message": "Event processed", "dedup_key": event["dedup_key"]}
    return 400, {"status": "invalid event", "message": "Event object is invalid"}


def _teams(url, request):
    if url.params.get("sig") != "notAReal-Sig_1":
        return 401, {"error": {"code": "AuthorizationFailed"}}
    kinds = {(part["contentType"], part["content"]["type"]) for part in request.json["attachments"]}
    is_card = request.json["type"] == "message" and kinds == {
        ("application/vnd.microsoft.card.adaptive", "AdaptiveCard")
    }
    return (202, "") if is_card and len(request.body) < 28_000 else (400, {"error": {"code": "InvalidRequestContent"}})


def _feishu(url, request):
    if not url.path.endswith("/1111-aaaa-2222"):
        return 200, {"code": 19001, "msg": "param invalid: incoming webhook access token invalid"}
    if request.json.get("msg_type") != "text" or len(request.body) > 20_000:
        return 200, {"code": 9499, "msg": "Bad Request"}
    has_keyword = "Backtrail" in request.json["content"]["text"]
    return 200, {"code": 0, "msg": "success"} if has_keyword else {"code": 19024, "msg": "Key Words Not Found"}


def _dingtalk(url, request):
    if url.params.get("access_token") != "abc123def":
        return 200, {"errcode": 300001, "errmsg": "token is not exist"}
    has_keyword = request.json.get("msgtype") == "text" and "Backtrail" in request.json["text"]["content"]
    return 200, {"errcode": 0 if has_keyword else 310000}


def _wecom(url, request):
    if url.params.get("key") != "1111-aaaa-2222":
        return 200, {"errcode": 93000, "errmsg": "invalid webhook url"}
    if request.json.get("msgtype") != "text":
        return 200, {"errcode": 40008, "errmsg": "invalid message type"}
    return 200, {"errcode": 0 if len(request.json["text"]["content"].encode()) <= 2048 else 40058}


_SERVICES = {
    "hooks.slack.com/services": _slack_webhook,
    "slack.com/api": _slack_api,
    "pagerduty.com/v2/enqueue": _pagerduty,
    "/triggers/manual/": _teams,
    "/bot/v2/hook/": _feishu,
    "/robot/send": _dingtalk,
    "/cgi-bin/webhook/send": _wecom,
}
