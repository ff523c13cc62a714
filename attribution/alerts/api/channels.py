from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.alerts import channels, outbox
from attribution.alerts.models import Channel
from attribution.api.base import ProjectAPIView
from attribution.api.errors import validated
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.projects import audit


class ChannelSerializer(serializers.ModelSerializer[Channel]):
    url = serializers.CharField(write_only=True, max_length=channels.URL_CHARS, help_text="Never given back.")
    secret = serializers.CharField(
        write_only=True,
        required=False,
        allow_blank=True,
        max_length=channels.SECRET_CHARS,
        help_text="A mail password, a DingTalk secret, or your own signing secret for a webhook.",
    )
    kind = serializers.CharField(read_only=True, help_text="The service that the URL was recognised as.")
    state = serializers.CharField(read_only=True, help_text="untested, working or failing.")

    class Meta:
        model = Channel
        read_only_fields = ["id", "hint", "last_delivered_at", "failing_since", "last_error"]
        fields = ["name", "url", "secret", "kind", "state", *read_only_fields]


class SavedChannelSerializer(ChannelSerializer):
    signing_secret = serializers.CharField(allow_null=True, help_text="Of a new webhook. Given only in this answer.")

    class Meta(ChannelSerializer.Meta):
        fields = [*ChannelSerializer.Meta.fields, "signing_secret"]


class ChannelTestSerializer(serializers.Serializer[None]):
    delivered = serializers.BooleanField()
    error = serializers.CharField(allow_null=True)


class ChannelsView(ProjectAPIView):
    @operation("List channels", page_of=ChannelSerializer, operation_id="channels_list")
    def get(self, request: Request) -> Response:
        return paginate(request, self.project.channels.order_by("id"), ChannelSerializer().to_representation)

    @operation("Add a channel", body=ChannelSerializer, answer=SavedChannelSerializer, statuses=[201])
    def post(self, request: Request) -> Response:
        return _save(request, Channel(project=self.project))


class ChannelView(ProjectAPIView):
    @operation("Get a channel", answer=ChannelSerializer)
    def get(self, request: Request, channel_id: int) -> Response:
        return Response(ChannelSerializer(get_object_or_404(self.project.channels, pk=channel_id)).data)

    @operation("Change a channel", body=ChannelSerializer, answer=SavedChannelSerializer)
    def patch(self, request: Request, channel_id: int) -> Response:
        return _save(request, get_object_or_404(self.project.channels, pk=channel_id))

    @operation("Remove a channel, with what waits for it")
    def delete(self, request: Request, channel_id: int) -> Response:
        channel = get_object_or_404(self.project.channels, pk=channel_id)
        channel.delete()
        audit.record(request, "removed channel", channel)
        return Response(status=204)


class ChannelTestView(ProjectAPIView):
    @operation("Send a test message", answer=ChannelTestSerializer)
    def post(self, request: Request, channel_id: int) -> Response:
        channel = get_object_or_404(self.project.channels, pk=channel_id)
        audit.record(request, "tested channel", channel)
        error = outbox.send_test(channel)
        return Response({"delivered": not error, "error": error or None})


def _save(request: Request, channel: Channel) -> Response:
    is_new = channel.pk is None
    wanted = validated(ChannelSerializer(data=request.data, partial=not is_new))
    channel.name = wanted.pop("name", channel.name)
    issued = channels.save(channel, **wanted)
    audit.record(request, "added channel" if is_new else "changed channel", channel, kind=channel.kind)
    return Response({**ChannelSerializer(channel).data, "signing_secret": issued or None}, 201 if is_new else 200)
