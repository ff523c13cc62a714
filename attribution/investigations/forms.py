from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from cryptography.fernet import InvalidToken
from django import forms

from attribution.alerts.encryption import Address, seal, unseal
from attribution.alerts.transports import outbound_guard
from attribution.investigations.endpoint import is_sendable
from attribution.investigations.models import Investigator
from attribution.investigations.project_model import PRIVATE


class InvestigatorForm(forms.ModelForm):  # type: ignore[type-arg]
    url = forms.CharField(
        label="Address",
        required=False,
        max_length=2000,
        help_text="Such as https://api.openai.com/v1, https://api.anthropic.com or http://ollama:11434/v1.",
    )
    key = forms.CharField(
        required=False,
        max_length=4000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Stored encrypted, and never shown. Left empty, it stays as it is while the address does.",
    )

    class Meta:
        model = Investigator
        fields = (
            *("protocol", "model", "enabled", "on_complaints", "on_incidents"),
            *("sample_percent", "daily_tokens", "case_chars"),
        )
        labels = {
            "enabled": "Send this project's runs to the model",
            "on_complaints": "Investigate every complaint",
            "on_incidents": "Investigate a new incident's typical runs",
            "sample_percent": "Sample of other runs, in percent",
            "daily_tokens": "Tokens a day",
            "case_chars": "Longest case file, in characters",
        }
        help_texts = {
            "sample_percent": "Criteria are judged on these. The sample takes at most half of the budget.",
            "case_chars": "About four characters make a token. Lower it for a model with a small context.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.stored = Address("")
        with suppress(InvalidToken):
            self.stored = unseal(self.instance.sealed)
        self.initial["url"] = self.stored.url

    def clean_url(self) -> str:
        url: str = self.cleaned_data["url"].rstrip("/").removesuffix("/chat/completions").removesuffix("/messages")
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if url and not (is_valid and url.isprintable() and " " not in url):
            raise forms.ValidationError("Give an address that starts with https:// or http://.")
        if parts.username or parts.password or parts.query:
            raise forms.ValidationError("Give the base address alone. A secret belongs in the key.")
        try:
            if url:
                outbound_guard.check_host(parts.hostname or "")
        except outbound_guard.RefusedError:
            raise forms.ValidationError(PRIVATE) from None
        return url

    def clean_key(self) -> str:
        if not is_sendable(key := str(self.cleaned_data["key"])):
            raise forms.ValidationError("This holds a character that no key has. Copy it again.")
        return key

    def full_clean(self) -> None:
        super().full_clean()
        # The form comes back with the key's field empty, and would next be saved without it.
        if self.errors and self.cleaned_data.get("key"):
            self.add_error("key", "Enter the key again, since it is never sent back to the browser.")

    def clean(self) -> None:
        super().clean()
        if self.errors:
            return
        url, model, key = (self.cleaned_data[name] for name in ("url", "model", "key"))
        if url and not model:
            self.add_error("model", "Name the model that this address serves.")
        elif not url and (model or key):
            self.add_error("url", "Give the model's address, or empty the model and the key as well.")
        # Keep the stored key only if the address is unchanged, so that it never reaches another host.
        key = key or (self.stored.secret if url == self.stored.url else "")
        self.instance.sealed = seal(Address(url, key)) if url else ""
