"""The JSON API and its page. Texts travel in request bodies only, and are never logged or kept."""

from geolect.views.server.app import create_app

__all__ = ["create_app"]
