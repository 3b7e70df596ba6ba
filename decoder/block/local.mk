libcore_la_SOURCES += \
  decoder/block/block.c decoder/block/block.h \
  decoder/block/bmi2.c \
  decoder/block/coder.c decoder/block/coder.h \
  decoder/block/damage.h \
  decoder/block/lookup.c decoder/block/lookup.h \
  decoder/block/mq.h \
  decoder/block/passes.h \
  decoder/block/reference.h \
  decoder/block/tables.h
