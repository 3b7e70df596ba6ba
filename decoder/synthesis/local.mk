libcore_la_SOURCES += decoder/synthesis/avx2.c decoder/synthesis/pack.h \
  decoder/synthesis/portable.c decoder/synthesis/reference.c decoder/synthesis/reference.h \
  decoder/synthesis/source.h decoder/synthesis/synthesis.c decoder/synthesis/synthesis.h \
  decoder/synthesis/variants.h decoder/synthesis/vector.h decoder/synthesis/wavelet.h
