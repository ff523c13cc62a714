from django.urls import path

from attribution.conversations.api import ConversationListView, ConversationView, ReviewQueueView
from attribution.conversations.views import chat, listing, review

app_name = "conversations"

pages = [
    path("search", listing.find, name="find"),
    path("conversations", listing.conversations, name="list"),
    path("conversations/<path:name>", chat.detail, name="detail"),
    path("runs/<str:trace_id>/calls/<int:number>", chat.call, name="call"),
    path("user", listing.user, name="user"),
    path("review", review.queue, name="review"),
    path("review/<str:trace_id>", review.judge, name="judge"),
]

api = [
    path("conversations", ConversationListView.as_view(), name="list"),
    path("conversations/<path:name>", ConversationView.as_view(), name="detail"),
    path("review-queue", ReviewQueueView.as_view(), name="review"),
]
