libcore_la_SOURCES += \
  tiles/store/answer.c tiles/store/answer.h \
  tiles/store/attempt.c tiles/store/attempt.h \
  tiles/store/cache.c tiles/store/cache.h \
  tiles/store/client.c tiles/store/client.h \
  tiles/store/curl.c tiles/store/curl.h \
  tiles/store/keys.c tiles/store/keys.h \
  tiles/store/mount.c tiles/store/mount.h \
  tiles/store/settings.h \
  tiles/store/signature.c tiles/store/signature.h \
  tiles/store/store.c tiles/store/store.h \
  tiles/store/walk.c tiles/store/walk.h
