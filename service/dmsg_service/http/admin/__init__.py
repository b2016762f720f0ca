"""The routes that show what is being served, and the admin routes that change it."""

from dmsg_service.http.admin import builds, catalog, models

ROUTERS = (catalog.reading, catalog.router, builds.router, models.router)
