check_LTLIBRARIES += tests/encode/libpictures.la
tests_encode_libpictures_la_SOURCES = tests/encode/batch.c tests/encode/batch.h \
  tests/encode/pictures.c tests/encode/pictures.h

encode_tests = tests/encode/test_cpu tests/encode/test_device tests/encode/test_device_gpu \
  tests/encode/test_pngcheck tests/encode/test_tissue tests/encode/test_tissue_gpu
check_PROGRAMS += $(encode_tests)
TESTS += $(encode_tests)

tests_encode_test_cpu_LDADD = tests/encode/libpictures.la $(test_libs)
tests_encode_test_device_LDADD = tests/encode/libpictures.la $(emulated_test_libs)
tests_encode_test_pngcheck_LDADD = tests/encode/libpictures.la $(emulated_test_libs)
tests_encode_test_tissue_LDADD = tests/encode/libpictures.la $(emulated_test_libs)

tests_encode_test_device_gpu_SOURCES = tests/encode/test_device.c
tests_encode_test_device_gpu_CPPFLAGS = $(AM_CPPFLAGS) -DON_GPU=1
tests_encode_test_device_gpu_LDADD = tests/encode/libpictures.la $(test_libs)

tests_encode_test_tissue_gpu_SOURCES = tests/encode/test_tissue.c
tests_encode_test_tissue_gpu_CPPFLAGS = $(AM_CPPFLAGS) -DON_GPU=1
tests_encode_test_tissue_gpu_LDADD = tests/encode/libpictures.la $(test_libs)
