libcore_la_SOURCES += \
  tiles/format/openslide/files.c tiles/format/openslide/files.h \
  tiles/format/openslide/handles.c tiles/format/openslide/handles.h \
  tiles/format/openslide/slide.c \
  tiles/format/openslide/stage.c tiles/format/openslide/stage.h
