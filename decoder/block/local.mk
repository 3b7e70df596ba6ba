libcore_la_SOURCES += \
  decoder/block/block.c decoder/block/block.h \
  decoder/block/damage.h \
  decoder/block/mq.h \
  decoder/block/reference.h \
  decoder/block/tables.h
