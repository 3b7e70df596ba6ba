libcore_la_SOURCES += \
  decoder/codestream/arena.c decoder/codestream/arena.h \
  decoder/codestream/bits.c decoder/codestream/bits.h \
  decoder/codestream/boxes.c decoder/codestream/boxes.h \
  decoder/codestream/coding.c decoder/codestream/coding.h \
  decoder/codestream/directory.c decoder/codestream/directory.h \
  decoder/codestream/draft.c decoder/codestream/draft.h \
  decoder/codestream/gather.c decoder/codestream/gather.h \
  decoder/codestream/geometry.h \
  decoder/codestream/header.c decoder/codestream/header.h \
  decoder/codestream/index.c decoder/codestream/index.h \
  decoder/codestream/input.c decoder/codestream/input.h \
  decoder/codestream/j2k.c \
  decoder/codestream/markers.c decoder/codestream/markers.h \
  decoder/codestream/packet.c decoder/codestream/packet.h \
  decoder/codestream/packs.c decoder/codestream/packs.h \
  decoder/codestream/parser.h \
  decoder/codestream/picture.c decoder/codestream/picture.h \
  decoder/codestream/planner.c decoder/codestream/planner.h \
  decoder/codestream/precinct.c decoder/codestream/precinct.h \
  decoder/codestream/progression.c decoder/codestream/progression.h \
  decoder/codestream/pyramid.c decoder/codestream/pyramid.h \
  decoder/codestream/request.c decoder/codestream/request.h \
  decoder/codestream/scan.c decoder/codestream/scan.h \
  decoder/codestream/segments.c decoder/codestream/segments.h \
  decoder/codestream/store.c decoder/codestream/store.h \
  decoder/codestream/tagtree.h \
  decoder/codestream/tile.c decoder/codestream/tile.h
