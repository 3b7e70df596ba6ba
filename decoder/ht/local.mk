libcore_la_SOURCES += decoder/ht/avx2.c decoder/ht/avx2.h decoder/ht/avx2_chunk.h \
  decoder/ht/avx2_quads.h decoder/ht/avx2_refine.h decoder/ht/avx2_samples.h decoder/ht/bits.h \
  decoder/ht/cleanup.h decoder/ht/cxtvlc.h decoder/ht/ht.c decoder/ht/ht.h decoder/ht/magsgn.h \
  decoder/ht/mel.h decoder/ht/reference.h decoder/ht/refine.h decoder/ht/vlc.h
